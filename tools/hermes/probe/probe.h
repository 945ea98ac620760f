/* What a server's monitoring cannot learn from the nodes: whether the keys work from here. */
#pragma once

int command_probe(int argc, char **argv);
