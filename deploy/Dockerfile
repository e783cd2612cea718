# From the repository's root: docker build -f deploy/Dockerfile -t rayward .
FROM python:3.11-slim

# OSMesa draws MuJoCo's clips with no screen. KubeRay's probes use wget. The cluster launcher's head starts
# workers with boto3, ssh and rsync.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libosmesa6 openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /tmp/rayward
RUN pip install --no-cache-dir -c /tmp/rayward/constraints.txt /tmp/rayward boto3 && rm -rf /tmp/rayward

RUN useradd --create-home --uid 1000 ray && install -d -o ray /runs /tmp/ray /home/ray/.ray
USER ray
# The cluster launcher mounts the token and its keys in the image's HOME, and takes that to be /root if none is set.
ENV HOME=/home/ray
WORKDIR /home/ray
# Without these Ray's head asks the clouds' metadata servers where it is, and posts a usage report.
RUN echo '{}' > ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9 RAYWARD_RUNS=/runs
# At Ray's usual 15, any other program on the node starves the roles.
ENV RAY_worker_niceness=0
