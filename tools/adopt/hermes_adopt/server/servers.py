"""The servers that can be switched, and how each takes the provider in with a reload."""

import os
import re
import shlex
import shutil
from functools import cached_property
from pathlib import Path

from hermes_adopt.protocol import Failure
from hermes_adopt.server import system
from hermes_adopt.server.system import HERMES

BEGIN, END = "# Added by 'hermes adopt', so that split keys load.\n", "# End of what 'hermes adopt' added.\n"
BLOCK = rf"(?s){BEGIN[:-1]}\r?\n(.*?){END[:-1]}\r?\n?"
RELOAD_SECONDS = 30
SYSLOG_CONF = HERMES / "openssl-syslog.cnf"


def set_block(path: Path, lines: str, first: bool = False) -> None:
    """Puts the lines into a file in place of the earlier ones. A file that is left empty is removed."""
    before = system.read(path) if path.exists() else ""
    rest = re.sub(BLOCK, "", before)
    block = f"{BEGIN}{lines}{END}" if lines else ""
    after = block + rest if first else rest + ("\n" if block and rest and not rest.endswith("\n") else "") + block
    if not after:
        path.unlink(missing_ok=True)
    elif after != before:
        system.write(path, after)


def apache_loader() -> str:
    line = next(line for line in system.run("hermes", "config", "apache").splitlines() if line.startswith("LoadFile"))
    return shlex.split(line)[1]


class Server:
    title: str
    unit: str  # also the name of its program, and of its folder in /etc
    second_dialect: str  # see handshakes.py
    is_for_mail = False
    other_use: str  # a pattern for the lines that use a key for more than a server's handshakes

    @property
    def is_installed(self) -> bool:
        return bool(shutil.which(self.unit))

    @cached_property
    def runs(self) -> bool:
        """As it was at first, so that one which a reload has killed is started again."""
        return system.attempt("systemctl", "--quiet", "is-active", self.unit).returncode == 0

    def owns(self, path: Path) -> bool:
        return path.parts[1:3] == ("etc", self.unit)

    def configuration(self) -> dict[Path, str]:
        """Its files wherever they lie, or their effect, if it can tell. Raises if it would not take a reload."""
        return {}

    @cached_property
    def names_all_keys(self) -> bool:
        """Whether `configuration` has the path of each, so that handshakes for other certificates can be spared."""
        return False

    def objection(self, path: Path, line: str) -> str | None:
        if re.search(self.other_use, line):
            return f"{self.title} uses its key as a client, in {path}, and a grant of tls does not cover that."
        return None

    def obstacle(self) -> str | None:
        return None

    def take_provider(self) -> None:
        """Changes the configuration, which still suits ordinary keys."""

    def _add(self, path: Path, lines: str, test: list[str], first: bool = False) -> None:
        """Lines that spoil the configuration must not wait there for the next restart."""
        passed = system.attempt(*test).returncode == 0
        earlier = re.search(BLOCK, system.read(path)) if path.exists() else None
        set_block(path, lines, first)
        if passed and (after := system.attempt(*test)).returncode != 0:
            set_block(path, earlier[1] if earlier else "", first)
            raise Failure(f"{self.title} does not take the provider: {after.stderr.strip()}")

    def drop_provider(self) -> None:
        """No certificate is on a split key any more."""

    def follow(self, moved: list[Path]) -> None:
        """Called before each reload, with the folders of certbot's whose links lead to a key file."""

    def reload(self) -> None:
        """Returns once the files have been read, so that they may change again."""
        if self.runs:
            earlier = self._children()
            system.run("systemctl", "reload-or-restart", self.unit)
            if not system.wait_for(lambda: self._children() - earlier, RELOAD_SECONDS):
                raise Failure(f"{self.title} has started no process since its reload; its log says why")

    def _children(self) -> set[str]:
        pid = system.run("systemctl", "show", "--value", "--property", "MainPID", self.unit).strip()
        return set() if pid == "0" else set(system.attempt("pgrep", "--parent", pid).stdout.split())


class Apache(Server):
    title, unit, second_dialect, other_use = "Apache", "apache2", "proxy", r"(?i)^\s*SSLProxy"
    _file = Path("/etc/apache2/conf-enabled/hermes-adopt.conf")

    def configuration(self) -> dict[Path, str]:
        listing = system.run("apache2ctl", "-t", "-D", "DUMP_INCLUDES")
        return {Path(name): system.read(Path(name)) for name in re.findall(r"(?m)^\s*\([\d*]+\) (/.*)$", listing)}

    def take_provider(self) -> None:
        self._add(self._file, f'LoadFile "{apache_loader()}"\n', ["apache2ctl", "-t"])
        if self._file not in self.configuration():
            raise Failure(f"Apache does not read {self._file}; include that file in apache2.conf")

    def drop_provider(self) -> None:
        set_block(self._file, "")


class Nginx(Server):
    title, unit, second_dialect, other_use = "nginx", "nginx", "proxy", r"\w_ssl_certificate_key"

    def configuration(self) -> dict[Path, str]:
        parts = re.split(r"(?m)^# configuration file (.*):$", system.run("nginx", "-T"))
        return {Path(name): text for name, text in zip(parts[1::2], parts[2::2], strict=True)}

    def obstacle(self) -> str | None:
        if any(
            re.search(r"(?m)^[^#\n]*load_module.*ngx_hermes_module", text) for text in self.configuration().values()
        ):
            return None
        return "nginx needs its module; install libnginx-mod-hermes."

    def follow(self, moved: list[Path]) -> None:
        self.configuration()  # a reload would not say what is wrong


class HAProxy(Server):
    title, unit, second_dialect, other_use = "HAProxy", "haproxy", "proxy", r"^\s*(default-)?server\b"
    _file = Path("/etc/haproxy/haproxy.cfg")

    def take_provider(self) -> None:
        """OPENSSL_CONF would take a restart. `hermes config haproxy` explains the frontend."""
        lines = f"""global
    ssl-provider default
    ssl-provider-path {Path(apache_loader()).parent}
    ssl-provider hermes
frontend hermes_adopt_descriptors
    disabled
    bind 127.0.0.1:1-512
"""
        self._add(self._file, lines, ["haproxy", "-c", "-f", str(self._file)], first=True)

    def drop_provider(self) -> None:
        set_block(self._file, "")

    def obstacle(self) -> str | None:
        version = re.search(r"version (\d+)\.(\d+)", system.run("haproxy", "-v"))
        if not version or (int(version[1]), int(version[2])) < (2, 6):
            return "HAProxy cannot load a provider by itself before version 2.6; upgrade it."
        if re.search(r"(?m)^\s*ssl-mode-async", system.read(self._file)):
            return f"HAProxy loses memory with ssl-mode-async and split keys; take that out of {self._file}."
        return None


def dovecot_lines(snippet: str, settings: str, conf: Path) -> str:
    """Dovecot imports variables only as it starts, so `env` gives this one to each service that has a port."""
    lines = re.sub(r"(?m)^(#|ssl_(server_)?(cert|key)).*\n", "", snippet)
    libexec, wrapper = re.findall(r"(?m)^libexec_dir = (.*)", settings)[0], f"/usr/bin/env OPENSSL_CONF={conf} "
    for name, body in re.findall(r"(?ms)^service (\S+) \{$(.*?)^\}", settings):
        command = re.search(r"(?m)^  executable = (.+)", body)
        if command and re.search(r"(?m)^    port = [1-9]", body):
            program = os.path.join(libexec, command[1].removeprefix(wrapper))
            lines += f"service {name} {{\n  executable = {wrapper}{program}\n}}\n"
    return lines


class Dovecot(Server):
    title, unit, second_dialect, other_use = "Dovecot", "dovecot", "imap", r"^\s*ssl_client_"
    is_for_mail = names_all_keys = True
    _main = Path("/etc/dovecot/dovecot.conf")

    def configuration(self) -> dict[Path, str]:
        return {self._main: system.run("doveconf", "-nP")}

    @property
    def _file(self) -> Path:
        has_folder = re.search(r"(?m)^!include(_try)? +conf\.d/\*\.conf", system.read(self._main))
        return self._main.with_name("conf.d") / "99-hermes-adopt.conf" if has_folder else self._main

    def take_provider(self) -> None:
        snippet = system.run("hermes", "config", "dovecot", "--openssl-conf", SYSLOG_CONF)
        lines = dovecot_lines(snippet, system.run("doveconf", "libexec_dir", "service"), SYSLOG_CONF)
        self._add(self._file, lines, ["doveconf", "-n"])

    def drop_provider(self) -> None:
        set_block(self._file, "")

    def reload(self) -> None:
        """It starts processes only for visitors, so there is none to wait for."""
        if self.runs:
            system.run("systemctl", "reload-or-restart", self.unit)


class Postfix(Server):
    title, unit, second_dialect, other_use = "Postfix", "postfix", "smtp", r"(^|/)(smtp|lmtp|tlsproxy_client)_\w+ ="
    is_for_mail = True
    _main, _master = Path("/etc/postfix/main.cf"), Path("/etc/postfix/master.cf")

    def configuration(self) -> dict[Path, str]:
        return {self._main: system.run("postconf", "-nx"), self._master: system.run("postconf", "-Px")}

    def objection(self, path: Path, line: str) -> str | None:
        if path not in (self._main, self._master):
            return f"{path} names its key, and Postfix's tables hold copies that nothing would keep current."
        return super().objection(path, line)

    @cached_property
    def names_all_keys(self) -> bool:
        return not any("tls_server_sni_maps" in text for text in self.configuration().values())

    def _setting(self, name: str) -> str:
        return system.attempt("postconf", "-hx", name).stdout.strip()

    def obstacle(self) -> str | None:
        present = self._setting("tls_config_file")
        if not present:
            return "Postfix is too old to have tls_config_file; upgrade it."
        if (present != "default" and not Path(present).is_relative_to(HERMES)) or self._setting("tls_config_name"):
            return "Postfix has its own tls_config_file or tls_config_name, whose settings would be lost."
        return None

    def take_provider(self) -> None:
        """Each new smtpd reads main.cf, and then the key."""
        if self._setting("tls_config_file") == "default":
            system.run("postconf", "-e", f"tls_config_file={SYSLOG_CONF}")

    def follow(self, moved: list[Path]) -> None:
        """Takes the guard and the cipher exclusions from `hermes config postfix`, and leaves the paths as they are."""
        names = ("smtpd_tls_chain_files", "smtpd_tls_key_file", "smtpd_tls_eckey_file")
        served = {Path(word).resolve() for name in names for word in re.findall(r"/[^,\s]+", self._setting(name))}
        guarded = [live for live in moved if (live / "privkey.pem").resolve() in served]
        for live in guarded:
            files = ["--key", live / "privkey.pem", "--certificate", live / "fullchain.pem"]
            conf = self._setting("tls_config_file")
            for line in system.run(
                "hermes", "config", "postfix", *map(str, files), "--openssl-conf", conf
            ).splitlines():
                if re.match(r"postconf -. '[^=]*(hermes.guard|sender_restrictions|exclude_ciphers)[^=]*=", line):
                    system.run(*shlex.split(line))
        if not guarded and "/live/" in system.attempt("postconf", "-M", "hermes-guard/unix").stdout:
            self._drop_guard()

    def _drop_guard(self) -> None:
        for option, change in (("-P", "-P"), ("-n", "-e")):
            for name, value in re.findall(r"(?m)^(\S+) = (.*\$hermes_guard\b.*)$", system.run("postconf", option)):
                rest = re.sub(r"\$hermes_guard\b[, ]*", "", value)
                is_needed = rest or option == "-P"
                system.run("postconf", *((change, f"{name}={rest}") if is_needed else ("-X", name)))
        system.run("postconf", "-X", "hermes_guard")
        system.run("postconf", "-MX", "hermes-guard/unix")

    def drop_provider(self) -> None:
        is_set_up_by_hand = any(re.search(rf"{HERMES}/\S+\.key", text) for text in self.configuration().values())
        if self._setting("tls_config_file") == str(SYSLOG_CONF) and not is_set_up_by_hand:
            system.run("postconf", "-X", "tls_config_file")

    def reload(self) -> None:
        if self.runs:
            system.run("postfix", "reload")


def find_servers() -> list[Server]:
    return [server for server in (Apache(), Nginx(), HAProxy(), Postfix(), Dovecot()) if server.is_installed]
