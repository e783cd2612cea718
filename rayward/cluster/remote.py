"""The user's side of a run that is on a cluster. Its folder here holds the run's place there, until it is fetched."""

import contextlib
import ipaddress
import re
import time
from dataclasses import replace

from rayward.cluster.bundle import bundle
from rayward.cluster.jobs import POLL_SECONDS, Cluster
from rayward.runs import transfer
from rayward.runs.folder import RunFolder
from rayward.runs.status import LIVE_STATES, Status, failed
from rayward.server import client, links
from rayward.server.display import Display, StopAsked
from rayward.supervisor.job import Job
from rayward.supervisor.surroundings import ROLE_DEFAULTS, ROLE_VARIABLES
from rayward_core.errors import RaywardError

REFRESH_SECONDS = 0.5


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _adapted(job: Job, cluster: Cluster) -> Job:
    """config.toml isn't told, so at home the run keeps to loopback and to its own card."""
    labeling, learner = job.config.labeling, job.config.learner
    if _is_loopback(labeling.host) and not _is_loopback(cluster.host):
        labeling = replace(labeling, host="0.0.0.0")
    if learner.device.startswith("cuda:"):
        learner = replace(learner, device="cuda")
    return replace(job, config=replace(job.config, labeling=labeling, learner=learner))


def _link(cluster: Cluster, job: str, folder: RunFolder, listener: str = "page") -> str:
    return links.owner_link(cluster.host, cluster.port_of(job, listener), folder.read_record()["token"])


def submit(cluster: Cluster, job: Job, folder: RunFolder) -> None:
    """Returns once the run answers at its link."""
    name = re.sub(r"[^\w.-]+", "-", f"{folder.path.name}-{folder.read_record()['id'][:8]}", flags=re.ASCII)
    if job.config.learner.device.startswith("cuda:"):
        notice = f"On a cluster Ray picks the learner's GPU, so {job.config.learner.device} stands for any."
        folder.write_status((status := folder.read_status()) | {"notices": [*status["notices"], notice]})
    job = _adapted(job, cluster)
    try:
        with bundle(job, folder) as archive:
            job_id = cluster.submit(archive, ROLE_DEFAULTS | ROLE_VARIABLES, "train", name)
        _send_folder(cluster, job_id, folder)
        # Any sooner, a fetch could bring home what an earlier stay has left on the cluster.
        place = {"address": cluster.address, "job": job_id, "name": name, "pip": cluster.pip}
        folder.write_record(cluster=place | {"host": job.config.labeling.host, "port": job.config.labeling.port})
        folder.write_record(url=_link(cluster, job_id, folder))
    except RaywardError as error:
        folder.write_record(cluster=None)
        folder.write_status(failed(folder.read_status(), str(error)))
        raise


def _send_folder(cluster: Cluster, job: str, folder: RunFolder) -> None:
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(cluster.stop, job)
        link = _link(cluster, job, folder, "inbox")
        try:
            client.request(link, "folder", transfer.packed(folder))
        except client.UnreachableError as error:
            raise RaywardError(
                f"the run listens at {link.rsplit('/', 2)[0]}, which this machine can't reach: "
                "open or forward a port to the head, and give it as --port"
            ) from error
        on_failure.pop_all()


def last_status(folder: RunFolder) -> Status:
    """Asks the cluster about a run whose link gives no answer."""
    place = folder.read_record()["cluster"]
    cluster, status = Cluster(place["address"]), folder.read_status()
    if not cluster.has_ended(place["job"]):
        status.pop("error", None)
        return status | {"state": "running"}
    status = cluster.reports(place["job"]).get("status") or _cut_off(status)
    return status | {"notices": [*status["notices"], f"The run is on the cluster: rayward fetch {folder.path}"]}


def _cut_off(status: Status) -> Status:
    return failed(status, "the job ended without a word")


def follow(folder: RunFolder, display: Display) -> bool:
    """Waits until the run has ended and been fetched. Returns whether Ctrl-C stopped it."""
    record = folder.read_record()
    cluster, job = Cluster(record["cluster"]["address"]), record["cluster"]["job"]
    try:
        while True:
            try:
                status = client.request(record["url"], "status")
            except client.UnreachableError:
                if cluster.has_ended(job):
                    break
            else:
                if status["state"] in LIVE_STATES:
                    folder.write_status(status | {"run": str(folder.path), "dashboard": cluster.address})
                    display.show(folder.read_status())
            time.sleep(REFRESH_SECONDS)
    except (KeyboardInterrupt, StopAsked) as cause:
        display.stopping()
        stop(folder)
        return isinstance(cause, KeyboardInterrupt)
    fetch(folder)
    return False


def stop(folder: RunFolder) -> None:
    """Returns once the run is saved and fetched."""
    folder.check_not_a_copy()
    if place := folder.read_record().get("cluster"):
        cluster = Cluster(place["address"])
        try:
            client.ask(folder, "stop", {})
        except client.UnreachableError:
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
        cluster = Cluster(address or place["address"], place.get("pip", ()))
        ended = cluster.has_ended(place["job"])
        link = _hand_over(cluster, place, folder) if ended else record["url"]
        try:
            with client.opened(link, "folder") as stream:
                transfer.unpack(stream, folder)
        finally:
            if ended:
                with contextlib.suppress(client.UnreachableError):
                    client.request(link, "stop", {})
        status = folder.read_status() | {"run": str(folder.path)}
        if ended:
            with folder.log.open("a") as log:
                log.write(cluster.log(place["job"]))
            folder.write_record(cluster=None)
        folder.write_status(_cut_off(status) if ended and status["state"] in LIVE_STATES else status)


def _hand_over(cluster: Cluster, place: dict[str, str], folder: RunFolder) -> str:
    """The link of a short job that serves the run's folder."""
    with bundle() as archive:
        job = cluster.submit(archive, ROLE_VARIABLES, "fetch", place["name"], place["host"], str(place["port"]))
    return _link(cluster, job, folder)
