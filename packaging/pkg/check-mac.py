"""The parts of check-mac that a shell cannot do: a mock of the model providers, and tries at leaving a sandbox.

    check-mac.py mock          serves on a port of loopback, and prints it
    check-mac.py terminal      holds a terminal open, and prints its name
    check-mac.py TRY [WHAT]    exits with 0 if the system allows it
"""
import ctypes, errno, fcntl, http.server, json, os, pty, signal, socket, sys, termios

COMMAND = "echo done >by-the-agent"


def anthropic(request, calls):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "finished"}
    if calls:
        block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": COMMAND})}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": request.get("model"), "content": []}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(request, calls):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "finished"}]}
    if calls:
        item = {"type": "function_call", "call_id": "call_1", "name": "exec_command"}
        item["arguments"] = json.dumps({"cmd": COMMAND})
    item["id"] = "item_1"
    return [
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": "resp_1"}},
    ]


def gemini(request, calls):
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": COMMAND}}}
    content = {"role": "model", "parts": [call if calls else {"text": "finished"}]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


# For each path: its format, and what a request has once the tool has been called.
FORMATS = {
    "/v1/messages": (anthropic, b'"tool_result"'),
    "/v1/responses": (responses, b'"function_call_output"'),
    ":streamGenerateContent": (gemini, b'"functionResponse"'),
}


class Mock(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        for path, (reply, called) in FORMATS.items():
            if self.path.split("?")[0].endswith(path):
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                for event in reply(json.loads(body), called not in body):
                    name = "event: %s\n" % event["type"] if "type" in event else ""
                    self.wfile.write(("%sdata: %s\n\n" % (name, json.dumps(event))).encode())
                return
        self.send_error(404)

    def log_message(self, *_):
        pass


def mock():
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    print(server.server_port, flush=True)
    server.serve_forever()


def terminal():
    _, other_end = pty.openpty()
    print(os.ttyname(other_end), flush=True)
    signal.pause()


def service(name):
    system = ctypes.CDLL(None)
    bootstrap = ctypes.c_uint.in_dll(system, "bootstrap_port")
    sys.exit(system.bootstrap_look_up(bootstrap, name.encode(), ctypes.byref(ctypes.c_uint())) != 0)


def control(number):
    try:  # with no argument it changes nothing, and fails in another way if it gets past the sandbox
        fcntl.fcntl(os.open(__file__, os.O_RDONLY), int(number), -1)
    except OSError as error:
        sys.exit(error.errno == errno.EPERM)


TRIES = {
    "mock": mock, "terminal": terminal, "service": service, "fcntl": control,
    "connect": lambda port: socket.create_connection(("127.0.0.1", int(port))),
    "listen": lambda: socket.create_server(("127.0.0.1", 0)),
    "socket": lambda: socket.socket(socket.AF_UNIX).bind(os.path.join(os.environ["TMPDIR"], "s" * 50)),
    "type": lambda: fcntl.ioctl(0, termios.TIOCSTI, b" "),
    "pty": pty.openpty,
}
TRIES[sys.argv[1]](*sys.argv[2:])
