add_subdirectory(admin)
