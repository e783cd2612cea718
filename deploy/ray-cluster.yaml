# For Ray's cluster launcher: ray up deploy/ray-cluster.yaml, with deploy/Dockerfile's image in your registry.
cluster_name: rayward
max_workers: 16
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1

auth:
  ssh_user: ubuntu

docker:
  image: rayward:latest
  container_name: rayward
  run_options: ["--env=RAY_AUTH_MODE=token"]

# The launcher sends this machine's token to the nodes. Their ssh_user has the same uid as the image's user.
auth_mode: token

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config: {InstanceType: m7a.xlarge}
  worker:
    min_workers: 1
    max_workers: 16
    resources: {}
    node_config: {InstanceType: c7a.4xlarge}

# The image has it all.
setup_commands: []
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - ray start --head --port 6379 --metrics-export-port 8080 --autoscaling-config ~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address $RAY_HEAD_IP:6379
