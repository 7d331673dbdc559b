cmake_minimum_required(VERSION 3.22)
project(run_cases C CXX)

find_package(tiercel 0.1 REQUIRED)
add_executable(run_cases run_cases.c)
target_link_libraries(run_cases PRIVATE tiercel::${LIBRARY})
