"""The server and its clients, over gRPC on loopback."""

import contextlib
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from boards import (
    DEFAULT,
    PATIENCE_S,
    PRUNED,
    MoodyDevice,
    channel_to,
    is_right,
    random_task,
    serving,
    until,
)

from neuro_perception.errors import InputError
from neuro_perception.offload.link import frames, strangers
from neuro_perception.offload.link.client import BoardClient
from neuro_perception.offload.link.config import LinkConfig, ServerConfig
from neuro_perception.offload.link.credentials import read_tls, read_token
from neuro_perception.offload.link.rpc import METHOD, SERVICE, grpc
from neuro_perception.offload.link.task import LinkError

SECRET = "correct horse battery stäple"


def is_served(address, **access):
    with channel_to(address, **access) as channel:
        return is_right(task := random_task(), BoardClient(channel).run(task, PATIENCE_S))


def saved(path, data):
    path.write_bytes(data)
    return str(path)


def test_a_call_that_ends_well_with_no_frame_is_a_damaged_reply():
    handlers = {METHOD: grpc.unary_stream_rpc_method_handler(lambda request, context: iter(()))}
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(SERVICE, handlers)]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        with pytest.raises(LinkError, match=r"a damaged reply: .* with no frame"):
            is_served(f"127.0.0.1:{port}")
    finally:
        server.stop(0)


def test_two_clients_never_get_each_others_model_or_answers():
    def ask(job):
        client, task = job
        return is_right(task, client.run(task, PATIENCE_S))

    with serving() as address, channel_to(address) as one, channel_to(address) as other:
        clients = (BoardClient(one), DEFAULT), (BoardClient(other), PRUNED)
        jobs = [(c, random_task(network, seed)) for seed in range(12) for c, network in clients]
        with ThreadPoolExecutor(6) as threads:
            assert list(threads.map(ask, jobs)) == [True] * 24


def test_junk_and_oversized_requests_are_refused_and_the_server_goes_on():
    with serving() as address, channel_to(address) as channel:
        for junk, cause in (
            (b"", "not a frame"),
            (b"GET / HTTP/1.1\r\n" * 9, "not a frame"),
            (bytes(frames.MAX_FRAME_BYTES + 1), "larger than max"),
        ):
            with pytest.raises(LinkError, match=cause):
                channel.exchange(junk, PATIENCE_S)
        host, port = address.split(":")
        with socket.create_connection((host, port), PATIENCE_S) as raw:
            raw.sendall(b"GET / HTTP/1.1\r\n\r\n" * 9)
            with contextlib.suppress(ConnectionResetError):
                while raw.recv(4096):  # Until the server hangs up.
                    pass
        assert is_served(address)


def test_a_request_behind_a_stuck_run_ends_at_its_deadline():
    device = MoodyDevice()
    with serving(device) as address, channel_to(address) as channel, ThreadPoolExecutor() as pool:
        client, task = BoardClient(channel), random_task()
        device.mood = lambda _: "stuck"
        first = pool.submit(client.run, task, PATIENCE_S)
        assert device.is_stuck.wait(PATIENCE_S)
        with pytest.raises(LinkError, match=r"no answer from .* within 50 ms"):
            client.run(task, 0.05)
        client.greet(PATIENCE_S)
        device.released.set()
        assert is_right(task, first.result())


def test_a_fault_of_the_device_is_named_and_the_next_run_works():
    device = MoodyDevice()
    device.mood = lambda _: "failing" if device.runs == 1 else None
    with serving(device) as address:
        with pytest.raises(LinkError, match="the accelerator failed: a transfer was stuck"):
            is_served(address)
        assert is_served(address)


def test_a_client_finds_a_restarted_server_and_uploads_again():
    def answer():
        with contextlib.suppress(LinkError):
            return client.run(task, PATIENCE_S)

    task = random_task()
    with contextlib.ExitStack() as stack:
        with serving() as address:
            client = BoardClient(stack.enter_context(channel_to(address)))
            assert is_right(task, answer())
        until(lambda: answer() is None)
        with serving(port=int(address.split(":")[1])):
            assert is_right(task, until(answer))


def test_a_connection_that_stalls_is_replaced(monkeypatch):
    monkeypatch.setattr("neuro_perception.offload.link.channel.STALL_S", 0.01)
    device = MoodyDevice()
    with serving(device) as address, channel_to(address) as channel, ThreadPoolExecutor() as pool:
        client, task = BoardClient(channel), random_task()
        device.mood = lambda _: "stuck"
        on_the_old_one = pool.submit(client.run, task, PATIENCE_S)
        assert device.is_stuck.wait(PATIENCE_S)
        with pytest.raises(LinkError, match="no answer"):
            client.run(task, 0.05)
        with pytest.raises(LinkError, match="was given up"):
            on_the_old_one.result()
        device.released.set()
        assert is_right(task, client.run(task, PATIENCE_S))


def test_a_port_is_not_shared():
    with serving() as address, pytest.raises(InputError, match="is the port taken"):
        serving(port=int(address.split(":")[1])).__enter__()


def test_a_proxy_in_the_environment_is_not_used(monkeypatch):
    with socket.socket() as closed, serving() as address:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        for name in ("no_proxy", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        assert is_served(address)


def test_only_the_secret_opens_the_board(tmp_path):
    right, wrong = saved(tmp_path / "a", SECRET.encode()), saved(tmp_path / "b", b"x" * 20)
    with serving(device := MoodyDevice(), secret_file=right) as address:
        for secret_file, cause in (("", "needs its secret file"), (wrong, "has another secret")):
            with pytest.raises(LinkError, match=cause):
                is_served(address, secret_file=secret_file)
        assert device.runs == 0
        assert is_served(address, secret_file=right)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", " \r\n\r\n"])
def test_a_secret_is_the_same_however_it_was_saved(tmp_path, encoding, end):
    plain = read_token(saved(tmp_path / "plain", SECRET.encode()))
    assert read_token(saved(tmp_path / "other", (SECRET + end).encode(encoding))) == plain


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "at least 16"),
        (b"short\n", "at least 16"),
        (b"# the board's secret\n0123456789abcdef", "one line"),
        (b"\x80\x81" * 16, "not UTF-8"),
        (b"x" * 100_000, "larger than"),
    ],
    ids=range(5),
)
def test_an_unusable_secret_is_refused(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        read_token(saved(tmp_path / "secret", data))


@pytest.mark.parametrize("listen", ["0.0.0.0", "::", "192.0.2.1"])
def test_beyond_loopback_the_server_needs_credentials(listen):
    assert ServerConfig().listen == "127.0.0.1"
    assert ServerConfig(listen=listen, secret_file="secret").listen == listen
    with pytest.raises(InputError, match="give --secret-file or --tls-folder"):
        ServerConfig(listen=listen)


@pytest.mark.parametrize("board", ["pynq", ":80", "a:0", "a:65536", "unix:/run/x", "http://a:1"])
def test_an_address_is_a_host_and_a_port(board):
    assert LinkConfig(board="[::1]:7970").board and LinkConfig(board="pynq.lan:1").board
    with pytest.raises(InputError, match="must be HOST:PORT"):
        LinkConfig(board=board)


@pytest.fixture
def tls(tmp_path):
    """Folders for a board and a client of one authority, and for a stranger who trusts it."""
    if not shutil.which("openssl"):
        pytest.skip("openssl makes the certificates")

    def make(name, signer=None):
        (folder := tmp_path / name).mkdir()
        command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        command += f" -subj /CN={name} -keyout key.pem -out cert.pem"
        if signer:
            command += f" -CA ../{signer}/cert.pem -CAkey ../{signer}/key.pem"
            command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        shutil.copy(tmp_path / "authority/cert.pem", folder / "ca.pem")

    make("authority"), make("board", "authority"), make("client", "authority"), make("stranger")
    return tmp_path


def test_mutual_tls_admits_only_the_authoritys_clients(tls):
    for path in (tls / "client").iterdir():  # As Notepad would save them.
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    with serving(device := MoodyDevice(), tls_folder=str(tls / "board")) as address:
        for folder in ("", str(tls / "stranger")):
            with pytest.raises(LinkError, match="cannot reach"):
                is_served(address, tls_folder=folder)
        assert device.runs == 0
        assert is_served(address, tls_folder=str(tls / "client"))


def test_unusable_tls_files_are_named(tls):
    shutil.copy(tls / "client/key.pem", tls / "board")
    (tls / "client/ca.pem").write_text("nothing")
    for folder, cause in (("board", "and its key"), ("client", "no PEM"), ("x", "cannot read")):
        with pytest.raises(InputError, match=cause):
            read_tls(str(tls / folder))


def test_strangers_are_thinned_out_and_expire_while_a_client_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(strangers, "MAX_STRANGERS", 8)
    access = {"secret_file": saved(tmp_path / "secret", SECRET.encode())}

    def is_open(raw):
        try:
            while raw.recv(4096, socket.MSG_DONTWAIT):
                pass
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    with serving(**access) as address, contextlib.ExitStack() as cleanup:
        client = BoardClient(cleanup.enter_context(channel_to(address, **access)))
        client.greet(PATIENCE_S)
        host, port = address.split(":")
        raws = [cleanup.enter_context(socket.create_connection((host, port))) for _ in range(40)]
        for raw in raws:
            raw.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0")
        until(lambda: sum(map(is_open, raws)) == 8)
        monkeypatch.setattr(strangers, "GRACE_S", 0.0)
        until(lambda: not any(map(is_open, raws)))
        task = random_task()
        assert is_right(task, client.run(task, PATIENCE_S))
