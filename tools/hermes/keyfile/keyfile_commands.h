/* The commands that need only a key file, and so can run on the web server. csr can use the admin folder instead. */
#pragma once

int command_update(int argc, char **argv);
int command_csr(int argc, char **argv);
int command_pubkey(int argc, char **argv);
