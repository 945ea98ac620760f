/* The commands that need an admin folder. */
#pragma once

int command_init(int argc, char **argv);
int command_recover(int argc, char **argv);
int command_passphrase(int argc, char **argv);
int command_node(int argc, char **argv);
int command_split(int argc, char **argv);
int command_keygen(int argc, char **argv);
int command_grant(int argc, char **argv);
int command_reissue(int argc, char **argv);
int command_revoke(int argc, char **argv);
int command_reshare(int argc, char **argv);
int command_delete(int argc, char **argv);
int command_admin(int argc, char **argv);
int command_status(int argc, char **argv);
