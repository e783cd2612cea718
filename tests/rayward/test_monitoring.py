import json
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import yaml

from tests.support.cluster import ACCESS
from tests.support.processes import QUICK, eventually, free_port, started

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_prometheus_scrapes_a_live_run_and_every_query_of_the_dashboard_has_data(program, tmp_path):
    exporter, server = free_port(), f"127.0.0.1:{free_port()}"
    settings = yaml.safe_load((DEPLOY / "prometheus.yml").read_text())
    settings["global"]["scrape_interval"] = "1s"
    settings["scrape_configs"][0]["static_configs"][0]["targets"] = [f"127.0.0.1:{exporter}"]
    settings["scrape_configs"][0]["authorization"]["credentials_file"] = "token"
    (tmp_path / "token").write_text(ACCESS["RAY_AUTH_TOKEN"])
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
    panels = json.loads((DEPLOY / "grafana/dashboards/rayward.json").read_text())["panels"]
    queries = [target["expr"].replace("$run", "watched") for panel in panels for target in panel["targets"]]

    def has_data(query):
        url = f"http://{server}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
                return json.load(reply)["data"]["result"]
        except OSError:
            return False

    flags = ["--teacher", "oracle", "--steps", 10**6, "--set", f"run.metrics_port={exporter}", *QUICK]
    command = [
        program("prometheus"),
        "--config.file=prometheus.yml",
        f"--web.listen-address={server}",
        "--storage.tsdb.path=.",
    ]
    with (
        started("train", "CartPole-v1", *flags, "--out", tmp_path / "watched", environment=ACCESS),
        subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus,
    ):
        try:
            eventually(lambda: all(map(has_data, queries)))
            eventually(lambda: has_data("ray_rayward_q_loss") and has_data("ray_rayward_gradient_norm"))
            assert 30 <= float(has_data("ray_rayward_labels")[0]["value"][1]) <= 200
        finally:
            prometheus.terminate()
