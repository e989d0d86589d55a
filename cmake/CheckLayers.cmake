# Fails if a file under ROOT includes a header from a folder that comes after its own in LAYERS, or lies in a folder that
# LAYERS lacks.
#
#   cmake -DROOT=runtime "-DLAYERS=base;os" -P CheckLayers.cmake
cmake_minimum_required(VERSION 3.25)

file(GLOB_RECURSE files RELATIVE "${ROOT}" "${ROOT}/*.cpp" "${ROOT}/*.hpp")
foreach(file IN LISTS files)
  string(REGEX MATCH "^[^/]*" folder "${file}")
  list(FIND LAYERS "${folder}" own)
  if(own EQUAL -1)
    message(SEND_ERROR "${file}: add ${folder} to the layers in CMakeLists.txt")
    continue()
  endif()
  file(STRINGS "${ROOT}/${file}" includes REGEX "^ *# *include *[\"<]")
  foreach(include IN LISTS includes)
    string(REGEX MATCH "[\"<](\\.\\./)*([^/\">]*)/" ignored "${include}")
    list(FIND LAYERS "${CMAKE_MATCH_2}" used)
    if(used GREATER own)
      message(SEND_ERROR "${file}: ${folder} may not use ${CMAKE_MATCH_2}")
    endif()
  endforeach()
endforeach()
