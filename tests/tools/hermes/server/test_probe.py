"""`hermes probe` against real nodes."""

import os
import shutil
import stat
import subprocess
import time

from deploy.promtool import promtool
from support.probing import series_of, server_files
from support.processes import wait_until


def of_file(text, path):
    """The metrics of one file, by their short names."""
    return {
        series.removeprefix("hermes_").partition("{")[0]: value
        for series, value in series_of(text).items()
        if f'file="{path}"' in series and "node=" not in series
    }


def test_it_signs_within_a_tls_grant_and_reports_the_certificate_and_its_renewal(shared_site, tmp_path):
    site, started = shared_site, int(time.time())
    rsa = server_files(site, tmp_path, "a.example-1", days_left=30, marks=["succeeded"])
    p256 = server_files(site.p256, tmp_path, "b", days_left=-1, marks=["failed", "revoked"])
    combined = tmp_path / "haproxy.pem"
    combined.write_text(rsa.read_text() + rsa.with_suffix(".crt").read_text())
    mismatched = server_files(site, tmp_path, "c")
    shutil.copy(p256.with_suffix(".crt"), mismatched.with_suffix(".crt"))

    result = site.hermes("probe", rsa, p256, combined, mismatched, "--state", tmp_path)
    assert result.stderr == ""
    promtool("check", "metrics", input=result.stdout)
    first, second, third, fourth = (of_file(result.stdout, path) for path in (rsa, p256, combined, mismatched))
    well = {"key_file_readable": 1, "key_can_sign": 1, "key_threshold": 2}
    well |= {"key_nodes": 3, "key_nodes_in_reach": 3, "key_nodes_ready": 3}
    assert fourth == well | {"certificate_present": 0}

    expiry = first["certificate_expiry_timestamp_seconds"]
    assert started <= expiry - 30 * 86400 <= time.time()
    dates = {
        "certificate_expiry_timestamp_seconds": expiry,
        "certificate_issued_timestamp_seconds": expiry - 90 * 86400,
    }
    assert third == well | dates | {"certificate_present": 1}
    succeeded = int((tmp_path / "renewal/a.example-1/succeeded").stat().st_mtime)
    assert first == third | {
        "certificate_revoked": 0,
        "renewal_failing": 0,
        "renewal_success_timestamp_seconds": succeeded,
    }
    failing = {"certificate_revoked": 1, "renewal_failing": 1, "renewal_success_timestamp_seconds": 0}
    assert second.items() > (well | failing).items()


def test_no_file_and_no_name_spoils_the_others(shared_site, tmp_path):
    odd = [
        tmp_path / name for name in ('a"b\\c\n} 1.key', "grüße.key", os.fsdecode(b"\xff.key"), os.fsdecode(b"\xfe.key"))
    ]
    for path in odd:
        shutil.copy(shared_site.key, path)
    unreadable = [tmp_path / "missing.key", tmp_path, shared_site.original]
    out = tmp_path / "hermes.prom"
    result = shared_site.hermes("probe", "--out", out, *unreadable, *odd, odd[0], errors="replace")

    text = out.read_text()
    promtool("check", "metrics", input=text)
    assert result.stdout == "" and stat.S_IMODE(out.stat().st_mode) == 0o644
    assert len(series_of(text)) == sum(line[0] != "#" for line in text.splitlines())
    for label in (r"a\"b\\c\n} 1.key", "grüße.key", r"\\xff.key", r"\\xfe.key"):
        assert of_file(text, f"{tmp_path}/{label}")["key_can_sign"] == 1
    for path in unreadable:
        assert of_file(text, path) == {"key_file_readable": 0, "key_can_sign": 0} and str(path) in result.stderr

    shared_site.hermes("probe", "--out", out)
    assert list(series_of(out.read_text())) == ["hermes_probe_timestamp_seconds"]
    assert "name one or more key files" in shared_site.refused("probe", code=2)
    assert "nowhere" in shared_site.refused("probe", "--out", tmp_path / "nowhere/hermes.prom")


def test_lying_nodes_and_a_revoked_grant_are_in_reach_but_give_no_signature(site):
    def outcome():
        metrics = of_file(site.hermes("probe", site.key).stdout, site.key)
        return metrics["key_can_sign"], metrics["key_nodes_in_reach"]

    site["n1"].stop()
    assert outcome() == (1, 2)
    site.corrupt(site["n1"])
    site["n2"].stop()
    assert outcome() == (0, 2)
    site["n2"].start()
    assert outcome() == (1, 3)
    site.hermes("revoke", "web", "www")
    assert outcome() == (0, 3)


def test_the_waits_of_forty_files_for_silent_nodes_overlap(site, tmp_path):
    """The files' deadline is far off, so the probe could not have begun with the last if it took them in turn."""
    site.key = site.grant("web", "patient", "--deadline", "10m")
    files = [server_files(site, tmp_path, f"site{number}") for number in range(40)]
    for node in site.nodes:
        node.freeze()
    with subprocess.Popen([site.program("hermes"), "probe", *files], stdout=subprocess.PIPE, text=True) as probe:
        try:
            wait_until(lambda: len(os.listdir(f"/proc/{probe.pid}/task")) > 40, "all files to be under way")
        finally:
            for node in site.nodes:
                node.thaw()
        text = probe.communicate()[0]
    assert [of_file(text, path)["key_can_sign"] for path in files] == [1] * 40
