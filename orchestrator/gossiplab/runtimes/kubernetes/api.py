"""The calls that gossiplab makes to one namespace, through the official client. Objects are plain dicts."""

import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gossiplab.runtimes.kubernetes.manifests import Object
from gossiplab_node.errors import RunError
from gossiplab_node.sync.wire import UnreachableError

try:
    import urllib3
    import websocket
    import yaml
    from kubernetes import client, config
    from kubernetes.stream import stream
except ModuleNotFoundError:
    raise RunError("Kubernetes needs its client: pip install 'gossiplab[kubernetes]'") from None

TIMEOUT = 30
RIGHTS = {
    ("batch", "jobs"): ("create", "get", "delete"),
    **{("", resource): ("create",) for resource in ("configmaps", "secrets", "services")},
    ("networking.k8s.io", "networkpolicies"): ("create",),
    **{("", resource): ("list",) for resource in ("pods", "events")},
    ("", "pods/exec"): ("create", "get"),
}


class Api:
    def __init__(
        self, namespace: str | None, kubeconfig: str | None = None, context: str | None = None
    ) -> None:
        """By default it takes the kubeconfig, context and namespace that kubectl would use."""
        files = (kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
        kubeconfig = os.pathsep.join(str(Path(file).expanduser().absolute()) for file in files if file)
        self._settings = client.Configuration()
        try:
            contexts, current = config.list_kube_config_contexts(kubeconfig)
            context = context or current["name"]
            config.load_kube_config(kubeconfig, context, self._settings)
        except (config.ConfigException, yaml.YAMLError, OSError) as error:
            raise RunError(f"cannot use the kubeconfig {kubeconfig}: {error}") from None
        usual = next(each["context"] for each in contexts if each["name"] == context).get("namespace")
        self.namespace: str = namespace or usual or "default"
        self.whereabouts = {"namespace": self.namespace, "kubeconfig": kubeconfig, "context": context}
        """The arguments that reach this namespace again, whatever the current context is by then."""
        self._settings.retries = 0
        self._client = client.ApiClient(self._settings)
        self._core, self._batch = client.CoreV1Api(self._client), client.BatchV1Api(self._client)

    def require_rights(self) -> None:
        def may(verb: str, group: str, resource: str) -> bool:
            resource, _, part = resource.partition("/")
            what = {"verb": verb, "group": group, "resource": resource, "subresource": part}
            body = {"spec": {"resourceAttributes": what | {"namespace": self.namespace}}}
            review = client.AuthorizationV1Api(self._client).create_self_subject_access_review
            return bool(self._call("check your rights", review, body)["status"]["allowed"])

        rights = ((verb, *resource) for resource, verbs in RIGHTS.items() for verb in verbs)
        missing = [f"{verb} {resource}" for verb, group, resource in rights if not may(verb, group, resource)]
        if missing:
            raise RunError(
                f"in the namespace `{self.namespace}` you lack the rights to {', '.join(missing)}. "
                "Choose another --namespace, or ask for the role in docs/running.md"
            )

    def create(self, body: Object) -> Object:
        create: Any = {
            "Job": self._batch.create_namespaced_job,
            "ConfigMap": self._core.create_namespaced_config_map,
            "Secret": self._core.create_namespaced_secret,
            "Service": self._core.create_namespaced_service,
            "NetworkPolicy": client.NetworkingV1Api(self._client).create_namespaced_network_policy,
        }[body["kind"]]
        return self._call(f"create a {body['kind']}", create, self.namespace, body)

    def job(self, name: str) -> Object:
        """Returns the Job, or an empty dict if there is none."""
        return self._call("read a Job", self._batch.read_namespaced_job, name, self.namespace, gone=True)

    def delete_job(self, name: str) -> None:
        """Deletes the Job with all that it owns."""
        delete = self._batch.delete_namespaced_job
        self._call("delete a Job", delete, name, self.namespace, propagation_policy="Background", gone=True)

    def pods(self, labels: str) -> list[Object]:
        found = self._call("list pods", self._core.list_namespaced_pod, self.namespace, label_selector=labels)
        return list(found["items"])

    def events(self, name: str) -> list[Object]:
        read, about = self._core.list_namespaced_event, f"involvedObject.name={name}"
        return list(self._call("list events", read, self.namespace, field_selector=about)["items"])

    def execute(self, pod: str, command: list[str]) -> io.BufferedIOBase:
        """Runs the command in the pod, and returns a stream to its standard input and from its output."""
        channels = {"stdin": True, "stdout": True, "_preload_content": False}
        # `stream` alters the client that it is given, so that no other thread may share it.
        with self._explained("reach the run's store"), client.ApiClient(self._settings) as own:
            connect = client.CoreV1Api(own).connect_get_namespaced_pod_exec
            raw = _Exec(stream(connect, pod, self.namespace, command=command, **channels).sock)
        return io.BufferedRWPair(raw, raw, 1 << 16)

    def close(self) -> None:
        self._client.close()

    def _call(
        self, aim: str, call: Callable[..., Any], *given: Any, gone: bool = False, **more: Any
    ) -> Object:
        with self._explained(aim):
            try:
                return dict(
                    json.loads(call(*given, **more, _preload_content=False, _request_timeout=TIMEOUT).data)
                )
            except client.ApiException as error:
                if gone and error.status == 404:
                    return {}
                raise

    @contextmanager
    def _explained(self, aim: str) -> Iterator[None]:
        try:
            yield
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", error)
            raise UnreachableError(f"cannot reach Kubernetes at {self._settings.host}: {cause}") from None
        except client.ApiException as error:
            if isinstance(error.__context__, KeyboardInterrupt):  # `stream` catches even that
                raise error.__context__ from None
            cause = error.reason
            with suppress(TypeError, ValueError, KeyError):
                cause = json.loads(error.body or "")["message"]
            refused = 400 <= (error.status or 0) < 429
            kind = RunError if refused else UnreachableError
            raise kind(f"Kubernetes at {self._settings.host} would not {aim}: {cause}") from None


class _Exec(io.RawIOBase):
    """Each WebSocket message starts with its channel: 0 is standard input, and 1 standard output."""

    def __init__(self, socket: websocket.WebSocket) -> None:
        self._socket, self._unread = socket, memoryview(b"")
        socket.settimeout(2 * TIMEOUT)

    def readable(self) -> bool:
        return True

    writable = readable

    def readinto(self, buffer: Any) -> int:
        while not self._unread:
            with self._failures():
                opcode, message = self._socket.recv_data()
            if opcode == websocket.ABNF.OPCODE_CLOSE:
                return 0
            self._unread = memoryview(message)[1:] if message[:1] == b"\x01" else self._unread
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    def write(self, data: Any) -> int:
        with self._failures():
            self._socket.send_binary(b"\x00" + data)
        return len(data)

    def close(self) -> None:
        self._socket.shutdown()
        super().close()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except websocket.WebSocketException as error:
            raise ConnectionError(str(error)) from None
