"""An upstream that costs next to nothing, so that what is measured is the proxy."""

import asyncio
import sys

import uvloop

BODY = b'{"id":7,"name":"' + b"x" * 82 + b'"}'


def json_reply(body, more_headers=b""):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n" % len(body)
    return head + more_headers + b"\r\n" + body


REPLY = json_reply(BODY)


class Answering(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.unread, self.body_left = transport, b"", None

    def data_received(self, data):
        self.unread += data
        while True:
            if self.body_left is None:
                head, found, rest = self.unread.partition(b"\r\n\r\n")
                if not found:
                    return
                length = head.lower().partition(b"\r\ncontent-length:")[2].partition(b"\r\n")[0]
                self.unread, self.body_left = rest, int(length or 0)
            taken = min(self.body_left, len(self.unread))
            self.keep(self.unread[:taken])
            self.unread, self.body_left = self.unread[taken:], self.body_left - taken
            if self.body_left:
                return
            self.body_left = None
            self.transport.write(self.reply())

    def keep(self, piece):
        """Of the request's body, which this upstream has no use for."""

    def reply(self):
        return REPLY


async def main(port):
    server = await asyncio.get_running_loop().create_server(Answering, "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
