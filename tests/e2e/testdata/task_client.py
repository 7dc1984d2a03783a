"""A task client that uses nothing but docs/protocol.md. Its arguments are a secret's name and a command."""
import hashlib, json, os, shutil, socket, subprocess, sys, tempfile


class Broker:
    def __init__(self):
        self.sock, self.buffer, self.files = socket.socket(socket.AF_UNIX), b"", []
        self.sock.connect(os.environ.get("AGENTCTL_SOCKET") or os.environ["AGENTCTL_HOME"] + "/run/agent.sock")
        self.call("hello", {"version": 1, "token": os.environ.get("AGENTCTL_TOKEN", "")})

    def send(self, message, files=()):
        line = json.dumps({"jsonrpc": "2.0", **message, **({"files": len(files)} if files else {})}) + "\n"
        socket.send_fds(self.sock, [line.encode()], files) if files else self.sock.sendall(line.encode())

    def receive(self):
        while b"\n" not in self.buffer:
            data, files, _, _ = socket.recv_fds(self.sock, 1 << 16, 3)
            if not data:
                sys.exit("the broker has gone")
            self.buffer, self.files = self.buffer + data, self.files + files
        line, self.buffer = self.buffer.split(b"\n", 1)
        return json.loads(line)

    def call(self, method, params, files=()):
        self.send({"id": 1, "method": method, "params": params}, files)
        while True:
            message = self.receive()
            if "error" in message:
                sys.exit("error %(code)d: %(message)s" % message["error"])
            if "result" in message:
                return message["result"]
            if "id" not in message:
                continue
            if os.environ.get("NO_LAUNCHER"):
                self.send({"id": message["id"], "error": {"code": -32601, "message": "no such method"}})
            elif message["method"] == "launcher.pin":
                self.send({"id": message["id"], "result": pin(message["params"]["spec"])})
            elif message["method"] == "launcher.start":
                self.send({"id": message["id"], "result": start(message["params"], self.files)})


def pin(spec):
    path = os.path.realpath(shutil.which(spec["command"][0]))
    executable = {"path": path, "sha256": hashlib.sha256(open(path, "rb").read()).hexdigest()}
    return {"argv": spec["command"], "executable": executable, "dir": spec["dir"], "workspace": spec["dir"],
            "env": ["PATH=" + os.environ["PATH"]]}


def start(launch, files):
    pinned, own = launch["pin"], Broker()
    run = own.call("run.create", {"workspace": pinned["workspace"], "task": launch["ticket"]})
    with tempfile.NamedTemporaryFile("w") as ca:
        print(run["ca"], file=ca, flush=True)
        env = dict(pair.split("=", 1) for pair in pinned["env"])
        env.update(run["env"], HTTPS_PROXY=run["proxy"], CURL_CA_BUNDLE=ca.name)
        status = subprocess.call(pinned["argv"], executable=pinned["executable"]["path"], cwd=pinned["dir"], env=env,
                                 stdin=files[0], stdout=files[1], stderr=files[2])
    for file in files:
        os.close(file)
    own.call("run.finish", {"id": run["id"], "exit": status})
    return {"status": status}


broker = Broker()
task = broker.call("task.request", {"command": sys.argv[2:], "dir": os.getcwd(), "secrets": [sys.argv[1]]})
empty, unused = os.pipe()
os.close(unused)
print(" status", broker.call("task.execute", {"id": task["id"]}, [empty, 1, 2])["status"])
