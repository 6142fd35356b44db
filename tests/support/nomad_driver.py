"""What only a real Nomad needs: tokens, TLS, and the RPC calls by which its nodes would register and report."""

import http.client
import socket
import ssl
import struct
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import msgpack

from tests.support.builders import SECOND, Json, node_id
from tests.support.certificates import Certificates
from tests.support.clock import real_time_ns
from tests.support.driver import ENDED, Cluster


def _go_time(unix_ns: int) -> bytes:
    """Go's binary form of a UTC time, which counts seconds from the year 1."""
    seconds, nanoseconds = divmod(unix_ns, SECOND)
    return struct.pack(">Bqih", 1, seconds + 62_135_596_800, nanoseconds, -1)


class Nomad(Cluster):
    name = "nomad"

    def __init__(self, port: int, rpc_port: int, process: subprocess.Popen[bytes]) -> None:
        super().__init__(port, process)
        self.rpc_port = rpc_port

    def use_tls(self, files: Certificates) -> None:
        context = ssl.create_default_context(cafile=files.ca)
        context.load_cert_chain(files.client_cert, files.client_key)
        self.url = f"https://127.0.0.1:{self.port}"
        self._connect = partial(http.client.HTTPSConnection, "127.0.0.1", self.port, timeout=300, context=context)

    def token_for(self, rules: str) -> str:
        """The secret of a new token that has this one policy."""
        name = str(uuid.uuid4())
        self.put(f"/v1/acl/policy/{name}", {"Name": name, "Rules": rules})
        return self.put("/v1/acl/token", {"Type": "client", "Policies": [name]})["SecretID"]

    def _rpc(self, method: str, node: str, body: Json) -> Json:
        request = {"Region": "global", "AuthToken": node_id(node), **body}
        with socket.create_connection(("127.0.0.1", self.rpc_port)) as link, link.makefile("rb", buffering=0) as stream:
            link.sendall(b"\x01" + msgpack.packb({"ServiceMethod": method, "Seq": 1}) + msgpack.packb(request))
            replies = msgpack.Unpacker(stream, unicode_errors="replace")
            header, reply = next(replies), next(replies)
        if header.get("Error"):
            raise RuntimeError(f"{method}: {header['Error']}")
        return reply

    def add_nodes(self, nodes: list[Json]) -> None:
        def register(node: Json) -> None:
            self._rpc("Node.Register", node["ID"], {"Node": {**node, "SecretID": node_id(node["ID"])}, "AuthToken": ""})

        with ThreadPoolExecutor(min(16, len(nodes))) as pool:
            list(pool.map(register, nodes))

    def identity_of(self, alloc: Json, task: str) -> str:
        """The workload identity that the allocation's node would give the task."""
        [found] = self._rpc("Alloc.GetAllocs", alloc["NodeID"], {"AllocIDs": [alloc["ID"]]})["Allocs"]
        return found["SignedIdentities"][task]

    def set_node_status(self, name: str, status: str) -> None:
        self._rpc("Node.UpdateStatus", node_id(name), {"NodeID": node_id(name), "Status": status})

    def report(self, allocs: list[Json], status: str, healthy: bool | None = None) -> None:
        now = _go_time(real_time_ns())
        task = {"State": "running", "StartedAt": now}
        if status in ENDED:
            task = {**task, "State": "dead", "Failed": status == "failed", "FinishedAt": now}
        health = {} if healthy is None else {"DeploymentStatus": {"Healthy": healthy, "Timestamp": now}}
        by_node: dict[str, list[Json]] = {}
        for alloc in allocs:
            update = {"ID": alloc["ID"], "NodeID": alloc["NodeID"], "ClientStatus": status}
            by_node.setdefault(alloc["NodeID"], []).append({**update, "TaskStates": {"main": task}, **health})
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(lambda node: self._rpc("Node.UpdateAlloc", node, {"Alloc": by_node[node]}), by_node))
