cmake_minimum_required(VERSION 3.16)
project(fields C)

set(CMAKE_C_STANDARD 99)
set(SMOOTHING 0.25)
configure_file(include/config.h.in generated/config.h)
add_compile_options(-O2 -Wall -Wextra -Werror)

add_library(field lib/field.c)
target_include_directories(field PUBLIC include ${CMAKE_BINARY_DIR}/generated)
target_link_libraries(field PUBLIC m)

add_executable(smooth apps/smooth.c)
target_link_libraries(smooth field)

add_executable(waves apps/waves.c)
target_compile_definitions(waves PRIVATE HARMONICS=24)
target_link_libraries(waves field)
