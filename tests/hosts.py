"""Makes hosts out of network namespaces, each with its own name and interfaces:

    with Cluster("koa", "jatoba") as cluster:
        cluster.network("eth0", koa="192.0.2.1/24", jatoba="192.0.2.2/24")
        result = cluster.run(mpi, program, koa=2, jatoba=2)

`joined("koa", "jatoba")` does the first two lines. The switches live in a private namespace, so the machine's
own network is never touched, and every namespace ends with the process that made it.
"""

import contextlib
import os
import subprocess

import harness

AS_ROOT = os.geteuid() == 0


class Cluster(contextlib.ExitStack):
    def __init__(self, *names):
        super().__init__()
        for name in ("unshare", "nsenter", "ip"):
            harness.tool(name)
        self.pids = {}
        self.links = 0
        self._hold(None, "unshare", "--net", "--uts", *([] if AS_ROOT else ["--map-root-user"]))
        for name in names:
            self._hold(name, *self.on(None), "unshare", "--net", "--uts")
            self.shell(name, f"hostname {name}; ip link set lo up")

    def _hold(self, name, *command):
        """Keeps a namespace alive for as long as a pipe from this process stays open."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = self.enter_context(subprocess.Popen([*command, "sh", "-c", "echo; exec cat"], **pipes))
        harness.require(holder.stdout.readline(), "network namespaces")
        self.pids[name] = holder.pid

    def on(self, host, nested=False):
        """Words to put before a command, so that it runs on `host`, or among the switches for None.
        A `nested` command is in the cluster's user namespace already, and cannot enter it again."""
        user = [] if AS_ROOT or nested else ["--user", "--preserve-credentials"]
        return ["nsenter", f"--target={self.pids[host]}", *user, "--net", "--uts"]

    def shell(self, host, script):
        """Runs a script that must succeed, and returns its output."""
        return harness.succeed(*self.on(host), "sh", "-ec", script)

    def network(self, interface, **addresses):
        """Gives each named host an interface with that address, all on one new switch."""
        switch = f"switch{self.links}"
        self.shell(None, f"ip link add name {switch} up type bridge")
        for host, address in addresses.items():
            self.links += 1
            pair = f"type veth peer name {interface} netns {self.pids[host]}"
            self.shell(None, f"ip link add name port{self.links} master {switch} up {pair}")
            at_once = "nodad" if ":" in address else ""
            self.shell(
                host, f"ip address add {address} dev {interface} {at_once}; ip link set {interface} up"
            )

    def command(self, mpi, program, *arguments, **ranks):
        """The words that start `ranks[host]` ranks on each host, in the order given."""
        words = [*self.on(None), mpi.mpiexec]
        for host, count in ranks.items():
            words += ["-n", count, *self.on(host, nested=True), program, *arguments, ":"]
        return [str(word) for word in words[:-1]]

    def run(self, mpi, program, *arguments, env=None, timeout=120, **ranks):
        return harness.run(*self.command(mpi, program, *arguments, **ranks), env=env, timeout=timeout)


def joined(*names):
    """A cluster whose hosts are 192.0.2.1, 192.0.2.2 and so on, each on its eth0."""
    cluster = Cluster(*names)
    cluster.network("eth0", **{name: f"192.0.2.{number}/24" for number, name in enumerate(names, 1)})
    return cluster
