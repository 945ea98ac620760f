"""What an admin does for a node that was emptied or restored, and so looks like a thief with a copy of it."""

import shutil

from support.processes import run

LOST_SEAT = "lost its seat"


def give_new_identity(site, node, state):
    """`state` is where this process finds the node's folder. The node keeps its address and its settings."""
    node.stop()
    settings = (state / "sharesd.conf").read_text()
    shutil.rmtree(state / "keys")
    for path in state.iterdir():
        path.unlink()
    made = run(site.program("sharesd"), "init", "--state", state, "--listen", node.address, "--admin", site.token)
    node.token = made.stdout.strip()
    (state / "sharesd.conf").write_text(settings)
    node.start()
    site.hermes("node", "set", node.name, node.token)
