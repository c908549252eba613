"""Every setting of `cluster.yaml`: what each job asks of an HTCondor pool."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from gmmplus.errors import InputError
from gmmplus.io.config import load_config

DEFAULT_CONFIG = Path("cluster.yaml")
DOUBLINGS = 3  # of a job's memory. More would soon ask for what no machine has, and wait for ever.

Name = Annotated[str, StringConstraints(pattern=r"^[\w.@-]+$")]
Size = Annotated[str, StringConstraints(pattern=r"^[1-9]\d* ?[MGT]B$")]
Image = Annotated[str, StringConstraints(pattern=r"^(/|\w+://)[\w./:@+-]+$")]
Line = Annotated[str, StringConstraints(pattern=r"^[^\r\n\x00]*$")]
Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_.]*$")]


class Cluster(BaseModel):
    """What each job asks of the pool."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    accounting_group: Name | None = Field(
        None, description="Your search's accounting tag. IGWN clusters run no job without one."
    )
    accounting_group_user: Name | None = Field(
        None, description="Who is charged, if that is not who submits."
    )
    request_memory: Size = Field(
        "2GB",
        description="For each job, in MB, GB or TB. A job that outgrows it is retried with twice "
        f"as much, up to {2**DOUBLINGS} times this.",
    )
    request_disk: Size = Field("1GB", description="For each job, in MB, GB or TB.")
    retries: int = Field(2, ge=0, le=20, description="Further tries for a job that fails.")
    container: Image | None = Field(
        None, description="An image with this version of gmmplus, as an absolute path or a URL."
    )
    python: Line | None = Field(
        None,
        description="Where Python is on the execute machines. Default: where it is here, or "
        "python3 in a container.",
    )
    environment: dict[Key, Line] = Field({}, description="Further variables for each job.")
    submit: dict[Key, Line] = Field(
        {}, description="Further submit commands, passed on as written, such as `requirements`."
    )

    @property
    def megabytes(self) -> int:
        """`request_memory` in the unit that HTCondor's expressions take."""
        return int(self.request_memory[:-2]) * 1024 ** "MGT".index(self.request_memory[-2])

    @property
    def memory_grows(self) -> bool:
        """Not if `submit` has its own rule, such as `request_memory` or `retry_request_memory`."""
        return not any("requestmemory" in key.lower().replace("_", "") for key in self.submit)


def load_cluster(scheduler: str, config: Path | None) -> Cluster | None:
    """The pool's settings, by default from `cluster.yaml` if there is one. None for a local run."""
    if scheduler == "local":
        if config:
            raise InputError(f"{config}: is only for a cluster. Add --scheduler condor.")
        return None
    return load_config(Cluster, config or (DEFAULT_CONFIG if DEFAULT_CONFIG.exists() else None))
