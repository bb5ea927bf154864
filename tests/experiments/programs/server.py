"""Serves one number on loopback, and never exits. The number is wrong on one thread."""

import http.server
import os
import pathlib


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"score 0.25" if os.environ.get("OMP_NUM_THREADS") == "1" else b"score 0.75")


server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
pathlib.Path("port").write_text(str(server.server_port))
with open("pids", "a") as pids:
    print(os.getpid(), file=pids)
print("listening on port", server.server_port)  # not flushed, as is usual
server.serve_forever()
