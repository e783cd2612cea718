"""The user's side of a run that is on a cluster. Its folder here holds the run's place there, until it is fetched."""

import contextlib
import ipaddress
import re
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from rayward import control, links
from rayward.cluster import bundle, transfer
from rayward.cluster.jobs import POLL_SECONDS, Cluster
from rayward.progress import Display
from rayward.run_folder import LIVE_STATES, RunFolder, Status
from rayward.supervisor.job import ROLE_DEFAULTS, ROLE_VARIABLES, Job
from rayward_core.errors import RaywardError

REFRESH_SECONDS = 0.5
REACH_SECONDS = 5


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _within_reach(job: Job, cluster: Cluster) -> Job:
    """The user has to reach the head's page. config.toml isn't told, so at home the run keeps to loopback."""
    if _is_loopback(cluster.host) or not _is_loopback(job.config.labeling.host):
        return job
    return replace(job, config=replace(job.config, labeling=replace(job.config.labeling, host="0.0.0.0")))


def _link(cluster: Cluster, job: str, folder: RunFolder) -> str:
    return links.owner_link(cluster.host, cluster.port_of(job), folder.read_record()["token"])


def submit(cluster: Cluster, job: Job, folder: RunFolder) -> None:
    """Returns once the run answers at its link."""
    name = re.sub(r"[^\w.-]+", "-", f"{folder.path.name}-{folder.read_record()['id'][:8]}", flags=re.ASCII)
    job = _within_reach(job, cluster)
    labeling = job.config.labeling
    try:
        with tempfile.TemporaryDirectory() as scratch:
            bundle.add_rayward(Path(scratch))
            bundle.add_job(Path(scratch), job)
            transfer.copy_run(folder, Path(scratch, "run"))
            job_id = cluster.submit(Path(scratch), ROLE_DEFAULTS | ROLE_VARIABLES, "train", name)
        place = {"address": cluster.address, "job": job_id, "name": name, "host": labeling.host, "port": labeling.port}
        folder.write_record(cluster=place)
        folder.write_record(url=_link(cluster, job_id, folder))
        _check_reach(cluster, job_id, folder)
    except RaywardError as error:
        folder.write_record(cluster=None)
        folder.write_status(folder.read_status() | {"state": "failed", "error": str(error)})
        raise


def _check_reach(cluster: Cluster, job: str, folder: RunFolder) -> None:
    deadline, link = time.monotonic() + REACH_SECONDS, folder.read_record()["url"]
    while not cluster.has_ended(job):
        try:
            control.request(link, "status")
            return
        except control.UnreachableError:
            if time.monotonic() > deadline and "status" not in cluster.reports(job):
                cluster.stop(job)
                raise RaywardError(
                    f"the run listens at {link.rsplit('/', 2)[0]}, which this machine can't reach: "
                    "open or forward a port to the head, and give it as --port"
                ) from None
        time.sleep(POLL_SECONDS)


def last_status(folder: RunFolder) -> Status:
    """For a run whose link gives no answer."""
    place = folder.read_record()["cluster"]
    cluster, status = Cluster(place["address"]), folder.read_status()
    if not cluster.has_ended(place["job"]):
        return status | {"state": "running", "error": None}
    status = cluster.reports(place["job"]).get("status") or _cut_off(status)
    return status | {"notices": [*status["notices"], f"The run is on the cluster: rayward fetch {folder.path}"]}


def _cut_off(status: Status) -> Status:
    return status | {"state": "failed", "error": "the job ended without a word", "processes": []}


def follow(folder: RunFolder, display: Display) -> bool:
    """Until the run has ended and been fetched. Returns whether Ctrl-C stopped it."""
    record = folder.read_record()
    cluster, job = Cluster(record["cluster"]["address"]), record["cluster"]["job"]
    try:
        while True:
            try:
                status = control.request(record["url"], "status")
            except control.UnreachableError:
                if cluster.has_ended(job):
                    break
            else:
                if status["state"] in LIVE_STATES:
                    folder.write_status(status | {"run": str(folder.path), "dashboard": cluster.address})
                    display.show(folder.read_status())
            time.sleep(REFRESH_SECONDS)
    except KeyboardInterrupt:
        display.say("Stopping and saving.")
        stop(folder)
        return True
    fetch(folder)
    return False


def stop(folder: RunFolder) -> None:
    """Returns once the run is saved and fetched."""
    record = folder.read_record()
    if place := record.get("cluster"):
        cluster = Cluster(place["address"])
        try:
            control.request(record.get("url") or "", "stop", {})
        except control.UnreachableError:
            if not cluster.has_ended(place["job"]):
                cluster.stop(place["job"])
        while not cluster.has_ended(place["job"]):
            time.sleep(POLL_SECONDS)
        fetch(folder)


def fetch(folder: RunFolder, address: str | None = None) -> None:
    """A run that has ended comes home. Of a live one it takes a copy."""
    with folder.owned(fetching=True):
        record = folder.read_record()
        if not (place := record.get("cluster")):
            return
        cluster = Cluster(address or place["address"])
        ended = cluster.has_ended(place["job"])
        link = _hand_over(cluster, place, folder) if ended else record["url"]
        try:
            with control.opened(link, "folder") as stream:
                transfer.unpack(stream, folder)
        finally:
            if ended:
                with contextlib.suppress(control.UnreachableError):
                    control.request(link, "stop", {})
        status = folder.read_status() | {"run": str(folder.path)}
        if ended:
            with folder.log.open("a") as log:
                log.write(cluster.log(place["job"]))
            folder.write_record(cluster=None)
        folder.write_status(_cut_off(status) if ended and status["state"] in LIVE_STATES else status)


def _hand_over(cluster: Cluster, place: dict[str, str], folder: RunFolder) -> str:
    """The link of a short job that serves the run's folder."""
    with tempfile.TemporaryDirectory() as scratch:
        bundle.add_rayward(Path(scratch))
        job = cluster.submit(Path(scratch), ROLE_VARIABLES, "fetch", place["name"], place["host"], str(place["port"]))
    return _link(cluster, job, folder)
