/* Whole files, read within a limit and written durably. */
#pragma once

#include <sys/types.h>

#include <hermes/buffer.h>

HERMES_BEGIN_API

/* Appends the file to out. HERMES_ERR_NOT_FOUND if it is missing, HERMES_ERR_LIMIT past limit bytes. */
HERMES_MUST_USE hermes_status hermes_file_read(const char *path, size_t limit, struct hermes_buffer *out);

/* After a crash at any point the path holds the old contents or the new. On success the new ones are on disk. */
HERMES_MUST_USE hermes_status hermes_file_replace(const char *path, struct hermes_bytes contents, mode_t mode);

/* The same, but the new file takes the owner, group and mode of the existing one, and a symbolic link is followed. */
HERMES_MUST_USE hermes_status hermes_file_rewrite(const char *path, struct hermes_bytes contents);

/* As hermes_file_replace, but HERMES_ERR_EXISTS instead of replacing a file. */
HERMES_MUST_USE hermes_status hermes_file_create(const char *path, struct hermes_bytes contents, mode_t mode);

/* Renames durably within a folder. HERMES_ERR_EXISTS instead of replacing a file. */
HERMES_MUST_USE hermes_status hermes_file_rename(const char *from, const char *to);

/* Writes all of contents to a descriptor; path is for the message. */
HERMES_MUST_USE hermes_status hermes_file_write_all(int fd, const char *path, struct hermes_bytes contents);

/* Makes the creation, renaming or removal of path durable. */
HERMES_MUST_USE hermes_status hermes_file_sync_parent(const char *path);

/* Creates a folder that only its owner can enter, unless it exists. */
HERMES_MUST_USE hermes_status hermes_folder_create(const char *path);

/* Writes "folder/name" into out, which has room for PATH_MAX bytes. */
HERMES_MUST_USE hermes_status hermes_path_join(char *out, const char *folder, const char *name);

HERMES_END_API
