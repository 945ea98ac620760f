"""How a certificate is ordered: by its own NAME.renewal, or else by /etc/default/hermes."""

import argparse
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import configobj

from renewal import Failure

DEFAULTS = Path("/etc/default/hermes")
CERTBOT_FOLDER = Path("/etc/letsencrypt")
CERTBOT_SERVER = "https://acme-v02.api.letsencrypt.org/directory"
CERTBOT_STAGING_SERVER = "https://acme-staging-v02.api.letsencrypt.org/directory"
CERTBOT_RETIRED_SERVER = "https://acme-v01.api.letsencrypt.org/directory"

# What `certbot renew` restores, but for the plugin's options, the hooks, the installer and the settings of the key.
OPTIONS = {
    "account": "--account",
    "authenticator": "--authenticator",
    "config_dir": "--config-dir",
    "http01_address": "--http-01-address",
    "http01_port": "--http-01-port",
    "logs_dir": "--logs-dir",
    "pref_challs": "--preferred-challenges",
    "preferred_chain": "--preferred-chain",
    "preferred_profile": "--preferred-profile",
    "required_profile": "--required-profile",
    "user_agent": "--user-agent",
    "work_dir": "--work-dir",
}

# These look like switches, but are retired or take a value, and have no bearing on a challenge.
LEFT_OUT = {"manual_public_ip_logging_ok", "apache_handle_modules", "apache_handle_sites"}


@dataclass
class Settings:
    client: str
    options: list[str]
    server: str = ""  # dehydrated is asked for its own
    certbot_folder: Path = CERTBOT_FOLDER
    automatic: bool = True
    renew_before_expiry: str = ""
    lineage: str = ""
    hooks: dict[str, list[str]] = field(default_factory=lambda: {"pre": [], "deploy": [], "post": []})


def text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError:
        raise Failure(f"{path} is not in UTF-8") from None


def load_defaults() -> None:
    """Gives a run by hand the environment that systemd gives the service."""
    assignment = r"""(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*))"""
    found = re.findall(assignment, text_of(DEFAULTS).replace("\\\n", ""))
    os.environ.update({name: "".join(forms).strip() for name, *forms in found} | dict(os.environ))


def certbot_ini(*more: Path) -> dict[str, str]:
    """certbot's settings for all certificates. A name that stands alone is a switch."""
    personal = Path(os.environ.get("XDG_CONFIG_HOME", "~/.config")).expanduser() / "letsencrypt"
    text = "\n".join(map(text_of, (CERTBOT_FOLDER / "cli.ini", personal / "cli.ini", *more)))
    lines = re.findall(r"""(?m)^[ \t]*-*(\w[\w-]*)[ \t:=]*(["']?)(.*?)\2(?:[ \t]+[#;].*)?[ \t]*$""", text)
    return {name: value or "true" for name, _, value in lines}


def is_on(value: str | None) -> bool:
    return str(value).lower() in ("true", "yes", "on", "1")


def certbot_server(options: list[str]) -> str:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--server", nargs="?")
    parser.add_argument("--config", "-c", type=Path, nargs="?")
    parser.add_argument("--staging", "--test-cert", action="store_true")
    given, _ = parser.parse_known_args(options)
    ini = certbot_ini(*filter(None, [given.config]))
    if given.staging or is_on(ini.get("staging")) or is_on(ini.get("test-cert")):
        return CERTBOT_STAGING_SERVER
    return str(given.server or ini.get("server", CERTBOT_SERVER))


def common_settings() -> Settings:
    client = os.environ.get("ACME_CLIENT")
    if client not in ("certbot", "dehydrated"):
        raise Failure(f"ACME_CLIENT in {DEFAULTS} must be certbot or dehydrated")
    options = os.environ.get(f"{client.upper()}_OPTIONS", "").split()
    return Settings(client, options, certbot_server(options) if client == "certbot" else "")


def section(parent: dict[str, Any], name: str) -> dict[str, Any]:
    return found if isinstance(found := parent.get(name), dict) else {}


def as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def as_text(value: str | list[str]) -> str:
    """certbot's format takes any value with a bare comma for a list."""
    return ",".join(as_list(value))


def webroot_options(parameters: dict[str, Any], domains: list[str]) -> list[str]:
    """certbot takes each name in the map for one to order, so the map must have the request's names and no others."""
    known = {name.lower(): as_text(folder) for name, folder in section(parameters, "webroot_map").items()}
    fallback = as_list(parameters.get("webroot_path", []))[-1:]
    if not fallback and (unknown := [name for name in domains if name not in known]):
        raise Failure(f"no webroot is known for {', '.join(unknown)}; add a line under [[webroot_map]]")
    return ["--webroot-map=" + json.dumps({name: known.get(name) or fallback[0] for name in domains})]


def plugin_options(parameters: dict[str, Any]) -> list[str]:
    prefix = parameters["authenticator"].replace("-", "_") + "_"
    return [
        "--" + name.replace("_", "-") + ("" if value == "True" else f"={as_text(value)}")
        for name, value in parameters.items()
        if name.startswith(prefix) and name not in LEFT_OUT and value != "False"
    ]


def find_hooks(parameters: dict[str, Any], certbot_folder: Path) -> dict[str, list[str]]:
    """As `certbot renew` does: the programs in renewal-hooks, then the hook in cli.ini or else the certificate's."""
    ini = certbot_ini()
    hooks = {}
    for kind, names in {"pre": ["pre"], "deploy": ["deploy", "renew"], "post": ["post"]}.items():
        paths = [] if is_on(ini.get("no-directory-hooks")) else sorted(certbot_folder.glob(f"renewal-hooks/{kind}/*"))
        programs = [str(path) for path in paths if path.is_file() and os.access(path, os.X_OK) and path.name[-1] != "~"]
        given = [ini.get(f"{name}-hook") for name in names] + [parameters.get(f"{name}_hook") for name in names]
        own = [as_text(command) for command in given if command][:1]
        hooks[kind] = list(dict.fromkeys(programs + own))
    return hooks


class RenewalFile:
    """One of certbot's renewal files, or our copy of one, read with the library that certbot reads it with."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._whole = configobj.ConfigObj(text_of(path).split("\n"), raise_errors=True, interpolation=False)
        except configobj.ConfigObjError as error:
            raise Failure(f"{path}: {error}") from None
        stored = section(self._whole, "renewalparams")
        self.parameters = {name: value for name, value in stored.items() if value != "None"}

    def setting(self, name: str) -> str:
        """From above [renewalparams]."""
        return as_text(self._whole.get(name, ""))

    def parameter(self, name: str) -> str:
        return as_text(self.parameters.get(name, ""))

    def copy(self, places: dict[str, Path], without: list[str]) -> str:
        """Its text, with other places for the certificate's files, and without some parameters."""
        kept = {name: value for name, value in self.parameters.items() if name not in without}
        settings = self._whole.dict() | {name: str(place) for name, place in places.items()} | {"renewalparams": kept}
        return "\n".join([*configobj.ConfigObj(settings, interpolation=False).write(), ""])

    def for_order(self, domains: list[str]) -> Settings:
        parameters = self.parameters
        try:
            if not isinstance(parameters.get("authenticator"), str):
                raise Failure("it names no authenticator under [renewalparams]")
            is_webroot = parameters["authenticator"] == "webroot"
            for_challenge = webroot_options(parameters, domains) if is_webroot else plugin_options(parameters)
        except Failure as error:
            raise Failure(f"{self.path}: {error}") from None

        server = (self.parameter("server") or certbot_server([])).replace(CERTBOT_RETIRED_SERVER, CERTBOT_SERVER)
        restored = [f"{option}={self.parameter(name)}" for name, option in OPTIONS.items() if name in parameters]
        folder = Path(self.parameter("config_dir") or CERTBOT_FOLDER)
        return Settings(
            client="certbot",
            options=[f"--server={server}", *restored, *for_challenge],
            server=server,
            certbot_folder=folder,
            automatic=is_on(self.parameter("autorenew") or "True"),
            renew_before_expiry=self.setting("renew_before_expiry"),
            lineage=os.path.dirname(self.setting("fullchain")),
            hooks=find_hooks(parameters, folder),
        )


def read_settings(path: Path, domains: list[str]) -> Settings:
    return RenewalFile(path).for_order(domains) if os.path.lexists(path) else common_settings()
