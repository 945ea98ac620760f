import re

from support.paths import SOURCE
from support.processes import run


def commands(hermes, *words):
    """Every command that has no subcommands, with its help."""
    text = run(hermes, *words, "--help").stdout
    if "\nCommands:\n" not in text:
        yield words, text
        return
    for name in re.findall(r"^  ([a-z]+)  ", text, re.MULTILINE):
        yield from commands(hermes, *words, name)


def test_the_man_page_has_every_command_and_option(prefix):
    page = (SOURCE / "docs" / "man" / "hermes.1").read_text().replace("\\-", "-")
    found = dict(commands(prefix / "bin" / "hermes"))
    assert ("node", "replace") in found
    for words, text in found.items():
        assert f'.SS "hermes {" ".join(words)} ' in page
        options = set(re.findall(r"^  (?:-., |    )(--[a-z-]+)", text, re.MULTILINE))
        assert "--help" in options
        assert not [option for option in options - {"--usage"} if option not in page]


def test_bash_completes_commands_and_options(prefix):
    def complete(*words):
        script = 'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _hermes; echo "${COMPREPLY[@]}"'
        completion = prefix / "share" / "bash-completion" / "completions" / "hermes"
        return sorted(run("bash", "-c", script, "bash", completion, prefix / "bin" / "hermes", *words).stdout.split())

    assert complete("re") == ["recover", "reissue", "reshare", "revoke"]
    assert complete("node", "re") == ["remove", "replace"]
    assert complete("grant", "web", "www", "--ou") == ["--out", "--out-dir"]
    assert complete("admin", "add", "--mo") == ["--monitor"]
    assert complete("config", "ap") == ["apache"]
    assert complete("split", "") == []
