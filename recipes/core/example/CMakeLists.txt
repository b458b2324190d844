cmake_minimum_required(VERSION 3.20)
project(generate C)

find_package(llama REQUIRED)
add_executable(generate generate.c)
target_link_libraries(generate PRIVATE llama mtmd)
install(TARGETS generate)
