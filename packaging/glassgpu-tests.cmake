# glassgpu_run_tests([TOOL run|check|profile|trace] [MATCHING regex] [OPTIONS option...])
#
# Runs the build's CTest tests, or those whose names match, under `glassgpu TOOL OPTIONS`. It covers
# tests that are added later or in other folders, and those that are found when CTest starts.
# Of several calls, the last that matches a test counts.
include_guard(GLOBAL)
cmake_policy(PUSH)
cmake_policy(VERSION 3.20...3.25)

function(glassgpu_run_tests)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "TOOL;MATCHING" OPTIONS)
  if(NOT arg_TOOL)
    set(arg_TOOL run)
  endif()
  if(DEFINED arg_UNPARSED_ARGUMENTS OR NOT arg_TOOL MATCHES "^(run|check|profile|trace)$")
    message(FATAL_ERROR "glassgpu_run_tests takes [TOOL run|check|profile|trace] "
                        "[MATCHING regex] [OPTIONS option...]")
  endif()
  get_target_property(glassgpu glassgpu::glassgpu IMPORTED_LOCATION)
  set(words)
  foreach(word IN LISTS glassgpu arg_TOOL arg_OPTIONS)
    string(APPEND words "[==[${word}]==] ")
  endforeach()

  get_property(rules GLOBAL PROPERTY GLASSGPU_TEST_RULES)
  if(NOT rules)
    cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL _glassgpu_write_rules)
  endif()
  if(NOT DEFINED arg_MATCHING)
    set(arg_MATCHING .)
  endif()
  set_property(GLOBAL APPEND_STRING PROPERTY GLASSGPU_TEST_RULES "
  if(name MATCHES [==[${arg_MATCHING}]==])
    set(launcher [===[${words}--]===])
  endif()")
endfunction()

# CMake cannot change a test's command. So CTest reads this file first, which wraps its add_test().
function(_glassgpu_write_rules)
  get_property(rules GLOBAL PROPERTY GLASSGPU_TEST_RULES)
  set(file ${CMAKE_BINARY_DIR}/glassgpu-test-rules.cmake)
  file(CONFIGURE OUTPUT ${file} @ONLY CONTENT [=====[
if(COMMAND _add_test)
  return()
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.20)
function(add_test name program)
  set(launcher "")@rules@
  if(program STREQUAL "NOT_AVAILABLE")
    set(launcher "")
  elseif(NOT IS_ABSOLUTE "${program}" AND EXISTS "${CMAKE_CURRENT_LIST_DIR}/${program}"
         AND NOT IS_DIRECTORY "${CMAKE_CURRENT_LIST_DIR}/${program}")
    set(program "${CMAKE_CURRENT_LIST_DIR}/${program}")
  endif()
  # One by one, since a list would lose empty arguments and split others.
  set(call "_add_test(\"\${name}\" ${launcher} \"\${program}\"")
  set(index 2)
  while(index LESS ARGC)
    string(APPEND call " \"\${ARGV${index}}\"")
    math(EXPR index "${index} + 1")
  endwhile()
  cmake_language(EVAL CODE "${call})")
endfunction()
cmake_policy(POP)
]=====])
  _glassgpu_include_first("${CMAKE_SOURCE_DIR}" "${file}")
endfunction()

# In every folder, since CTest may be started in any.
function(_glassgpu_include_first folder file)
  get_property(others DIRECTORY "${folder}" PROPERTY TEST_INCLUDE_FILES)
  set_property(DIRECTORY "${folder}" PROPERTY TEST_INCLUDE_FILES "${file}" ${others})
  get_property(children DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _glassgpu_include_first("${child}" "${file}")
  endforeach()
endfunction()

cmake_policy(POP)
