add_subdirectory(code)
add_subdirectory(llm)
add_subdirectory(data)
add_subdirectory(weakness)
