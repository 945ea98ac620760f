"""What this machine serves, and with what. Looking changes nothing."""

from dataclasses import replace
from pathlib import Path

from renewal.settings import certbot_ini, is_on

from hermes_adopt.protocol import Failure, Site
from hermes_adopt.server import certificate, handshakes, ordinary, system
from hermes_adopt.server.handshakes import Visit
from hermes_adopt.server.lineage import ENDINGS, Lineage, find_lineages, key_linked_from
from hermes_adopt.server.servers import Server
from hermes_adopt.server.system import CERTBOT
from hermes_adopt.server.uses import IF_WRONG, Search


class Machine:
    def __init__(self, servers: list[Server], names: list[str], ignored: list[str]) -> None:
        self.servers = servers
        self.lineages, unreadable = find_lineages()
        known = sorted([*self.lineages, *unreadable])
        if not known:
            raise Failure(f"certbot has no certificate in {CERTBOT}; setup.md shows how to do without certbot")
        if unknown := [name for name in names if name not in known]:
            raise Failure(f"certbot has no certificate called {unknown[0]}, but {', '.join(known)}")
        self.chosen = [lineage for name, lineage in self.lineages.items() if name in names or not names]
        self.unreadable = {name: reason for name, reason in unreadable.items() if name in names or not names}
        self._search = Search(list(self.lineages.values()), servers, ignored)
        self.uses = {lineage: self._search.uses_of(lineage) for lineage in self.chosen}
        self._ports = handshakes.find_ports(servers, "localhost")
        self.visits: dict[Lineage, list[Visit]] = {}

    def moved(self) -> list[Path]:
        """The folders whose links lead to a key file. Those need the provider even if their records are damaged."""
        folders = {*CERTBOT.glob("live/[!.]*"), *(lineage.live for lineage in self.lineages.values())}
        return sorted(filter(key_linked_from, folders))

    def servers_of(self, lineage: Lineage) -> list[Server]:
        seen = {visit.port.server for visit in self.visits.get(lineage, [])}
        return [server for server in self.servers if server in seen | self.uses[lineage].servers]

    def users_of(self, lineage: Lineage) -> set[str]:
        return {user for visit in self.visits[lineage] for user in visit.port.users} - {"root"}

    def look_for(self, lineage: Lineage) -> dict[Visit, bytes]:
        """The handshakes that show any certificate of this lineage."""
        present, known = certificate.describe(lineage.link("cert")), lineage.certificates()
        names = []
        for domain in present.domains:
            below = [host for host in self.uses[lineage].hosts if f"*.{host.partition('.')[2]}" == domain]
            names += [domain.replace("*", "hermes-check"), *sorted(below)]
        clients = ["any", client_for(present)]
        sound = [server for server in self.servers if not self._search.obstacles[server]]
        idle = [server for server in sound if server.names_all_keys and server not in self.uses[lineage].servers]
        for ports in ([port for port in ports if port.server not in idle] for ports in self._ports):
            answers = handshakes.make(Visit(port, name, each) for port in ports for name in names for each in clients)
            seen = {visit: answer for visit, answer in answers.items() if isinstance(answer, bytes) and answer in known}
            if seen:
                return seen
        return {}

    def expectations(self, lineage: Lineage) -> dict[Visit, bytes]:
        """The visits that worked at first must all show the certificate that the links name now."""
        path = lineage.link("cert")
        client, encoded = client_for(certificate.describe(path)), certificate.encoded(path) or b""
        visits = (visit for visit in self.visits[lineage] if visit.port.server)
        return {visit if visit.client == "any" else replace(visit, client=client): encoded for visit in visits}

    def describe(self, lineage: Lineage) -> Site:
        settings, refusals = lineage.settings, list(self.uses[lineage].refusals)
        present, has_whole_key, hooks = certificate.Certificate([], "", 0, "", 0), False, []
        self.visits[lineage] = []
        try:
            present = certificate.describe(lineage.link("cert"))
            self.visits[lineage] = list(self.look_for(lineage))
            has_whole_key = ordinary.has_served_key(lineage)
            order = settings.for_order(present.domains)
            hooks = order.hooks["pre"] + order.hooks["post"]
            if not order.automatic:
                refusals.append(f"Its renewal is switched off in {lineage.renewal}.")
        except system.FAILURES as failure:
            refusals.append(f"Its files cannot be used: {failure}")

        if not lineage.key and any(
            lineage.link(kind).resolve().parent != lineage.archive.resolve() for kind in ENDINGS
        ):
            refusals.append(f"The files in {lineage.live} are not certbot's links into {lineage.archive}.")
        if settings.parameter("authenticator") == "manual" and not settings.parameter("manual_auth_hook"):
            refusals.append("Its challenges are answered by hand, so it cannot renew; give certbot an auth hook.")
        for port in dict.fromkeys(visit.port for visit in self.visits[lineage]):
            if not port.server and not self._search.is_ignored(port.program):
                reason = f"{port} serves it, and is not known to load a key file."
                refusals.append(f"{reason} {IF_WRONG.format(port.program)}")
        servers = self.servers_of(lineage)
        refusals += filter(None, (self._search.obstacles[server] for server in servers))

        return Site(
            name=lineage.name,
            domains=present.domains,
            key_type=present.key_type,
            bits=present.bits,
            fingerprint=present.fingerprint,
            pins_key=is_on(settings.parameter("reuse_key")) or is_on(certbot_ini().get("reuse-key")),
            has_whole_key=has_whole_key,
            readers=lineage.access.readers(),
            hooks=hooks,
            challenge=settings.parameter("authenticator"),
            key=lineage.key,
            interrupted=lineage.is_unchecked,
            claims=lineage.claims,
            delivered=[key for key in lineage.claims if lineage.has_files(key)],
            servers=[server.title for server in servers],
            handshakes=sum(visit.port.server is not None for visit in self.visits[lineage]),
            refusals=list(dict.fromkeys(refusals)),
        )


def client_for(present: certificate.Certificate) -> str:
    return "rsa" if present.key_type == "rsa" else "p256"
