add_subdirectory(detect)
