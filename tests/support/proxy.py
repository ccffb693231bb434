"""A TCP proxy in front of a test's own PostgreSQL, which loses chosen messages."""

import contextlib
import socket
import threading

import sqlalchemy


class Proxy:
    """`lose_reply_after` cuts the connection at the first commit that follows those bytes.

    With `mute_listeners`, notifications arrive under another channel's name, so nobody hears them.
    `forget` drops all that the open connections carry, in both directions, and tells neither end.
    """

    lose_reply_after = None
    forget_after = None  # bytes that still reach the server
    mute_listeners = False
    lost = 0
    _is_cut = False

    def __init__(self, url):
        url = sqlalchemy.make_url(url)
        self._target = url.host or "127.0.0.1", url.port or 5432
        self._server = socket.create_server(("127.0.0.1", 0))
        self._sockets, self._states = [self._server], []
        url = url.set(host="127.0.0.1", port=self._server.getsockname()[1])
        # In the clear, so that it can read what passes.
        self.url = url.update_query_dict({"sslmode": "disable"}).render_as_string(False)
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._server.accept()
                server = socket.create_connection(self._target)
                self._sockets += [client, server]
                self._states.append(state := {"forgotten"} if self._is_cut else set())
                for pipe in (client, server, self._up, state), (server, client, self._down, state):
                    threading.Thread(target=self._pipe, args=pipe, daemon=True).start()

    def cut(self, is_cut):
        """A partition: new connections are forgotten too, until it ends."""
        self._is_cut = is_cut
        if is_cut:
            self.forget()

    def forget(self):
        for state in self._states:
            state.add("forgotten")

    def _pipe(self, source, sink, change, state):
        source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if "forgotten" not in state:
                    sink.sendall(change(data, state))
        for end in () if "forgotten" in state else (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _up(self, data, state):
        if self.forget_after and self.forget_after in data:
            self.forget_after = None
            self.forget()
        if b"COMMIT\0" in data and "armed" in state:
            state.add("cut")
        return self._arm(data, state)

    def _down(self, data, state):
        if "cut" in state:
            self.lost += 1
            raise OSError
        if self.mute_listeners:
            data = data.replace(b"longtasks\0", b"elsewhere\0")
        return self._arm(data, state)

    def _arm(self, data, state):
        if self.lose_reply_after and self.lose_reply_after in data and "writes" in state:
            self.lose_reply_after = None
            state.add("armed")
        if b"BEGIN" in data:
            state.add("writes")
        return data

    def close(self):
        for end in self._sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()
