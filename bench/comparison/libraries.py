"""The MPI libraries: where they are, and how to compile for and launch each at its best."""

import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import Problem

# The conda-forge package of each peer, which is also the name of its folder.
PACKAGES = {"openmpi": "openmpi", "intel": "impi_rt", "mvapich": "mvapich", "mpich": "mpich"}


@dataclass(frozen=True)
class Library:
    name: str
    header: Path
    compiler: list[str]
    link_flags: list[str]
    launcher: list[str]  # binds nothing: ranks are pinned in the same way for every library
    environment: dict[str, str] = field(default_factory=dict)
    when_crowded: dict[str, str] = field(default_factory=dict)
    peer: bool = True

    def with_setting(self, name: str, value: str) -> "Library":
        return replace(self, name=f"{self.name}:{value}", environment=self.environment | {name: value})


def minimpi(name: str, prefix: Path, tcp: bool) -> Library:
    mpicc, mpiexec = prefix / "bin/mpicc", prefix / "bin/mpiexec"
    if not (mpicc.exists() and mpiexec.exists()):
        raise Problem(
            f"no minimpi is installed in {prefix}. Name another place with --minimpi, or run:\n"
            f"  meson setup build --prefix {prefix} && meson install -C build"
        )
    environment = {"MINIMPI_CHANNELS": "tcp", "MINIMPI_TCP_IFACE": "lo"} if tcp else {}
    return Library(name, prefix / "include/mpi.h", [str(mpicc)], [], [str(mpiexec)], environment, peer=False)


def peer(name: str, folder: Path, tcp: bool) -> Library:
    prefix = folder / PACKAGES[name]
    # Intel's run-time package has no header, and shares MPICH's ABI.
    include = folder / ("mpich" if name == "intel" else PACKAGES[name]) / "include"
    mpiexec, lib = str(prefix / "bin/mpiexec"), prefix / "lib"
    library = Library(
        name, include / "mpi.h", ["cc", f"-I{include}"], [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lmpi"], [mpiexec]
    )
    if name == "openmpi":
        return replace(
            library,
            launcher=[mpiexec, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"],
            environment={
                "OMPI_MCA_pml": "ob1",
                "OMPI_MCA_btl": "self,tcp" if tcp else "self,sm",
                "OMPI_MCA_btl_tcp_if_include": "lo",
            },
            when_crowded={"OMPI_MCA_mpi_yield_when_idle": "1"},
        )
    if name == "intel":
        return replace(
            library,
            environment={
                "I_MPI_ROOT": str(prefix),
                "FI_PROVIDER_PATH": str(lib),
                "I_MPI_FABRICS": "shm",
                "I_MPI_PIN": "0",
            },
        )
    return library


def is_installed(library: Library) -> bool:
    return library.header.exists() and Path(library.launcher[0]).exists()


def install_peers(names: list[str], folder: Path) -> None:
    for package in sorted({PACKAGES[name] for name in names} | ({"mpich"} if "intel" in names else set())):
        prefix = folder / package
        if (prefix / "bin/mpiexec").exists():
            print(f"{package} is already in {prefix}")
            continue
        if not shutil.which("micromamba"):
            raise Problem("installing the peers needs micromamba on PATH: see https://mamba.readthedocs.io")
        print(f"installing {package} in {prefix}", flush=True)
        command = ["micromamba", "create", "-y", "-q", "-p", str(prefix), "-c", "conda-forge", package]
        if subprocess.run(command).returncode != 0:
            raise Problem(f"micromamba could not install {package}. Leave it out with --peers.")
