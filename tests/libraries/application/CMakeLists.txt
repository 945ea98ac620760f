# Somebody else's project. test_applications.py builds a copy of it against an installation.
cmake_minimum_required(VERSION 3.18)
project(application LANGUAGES CXX)

find_package(Hermes ${WANTED} REQUIRED COMPONENTS ccbke paillier)
find_package(Hermes REQUIRED) # as another part of the project might

add_library(code OBJECT main.cpp)
target_compile_options(code PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(code PRIVATE Hermes::ccbke)

add_executable(shared $<TARGET_OBJECTS:code>)
target_link_libraries(shared PRIVATE Hermes::paillier Hermes::ccbke)

add_executable(static $<TARGET_OBJECTS:code>)
target_link_libraries(static PRIVATE Hermes::graphene-static Hermes::paillier-static Hermes::ccbke-static)
