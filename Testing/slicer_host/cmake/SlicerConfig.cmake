# Stands in for a Slicer build tree. As Slicer's macro does, this one keeps each file's path relative to the caller,
# and installs only what then lies in the folder of scripted modules.
set(Slicer_USE_FILE ${CMAKE_CURRENT_LIST_DIR}/Empty.cmake)
set(Slicer_EXTENSION_GENERATE_CONFIG ${Slicer_USE_FILE})
set(Slicer_EXTENSION_CPACK ${Slicer_USE_FILE})

function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MODULE "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  if(MODULE_UNPARSED_ARGUMENTS OR NOT MODULE_NAME OR NOT MODULE_SCRIPTS)
    message(FATAL_ERROR "Wrong arguments: ${ARGN}")
  endif()
  foreach(file ${MODULE_SCRIPTS} ${MODULE_RESOURCES})
    configure_file(${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_BINARY_DIR}/lib/qt-scripted-modules/${file} COPYONLY)
  endforeach()
  install(DIRECTORY ${CMAKE_BINARY_DIR}/lib/qt-scripted-modules DESTINATION .)
endfunction()

enable_testing()
set(Slicer_LAUNCHER_EXECUTABLE ${CMAKE_COMMAND})
function(slicer_add_python_unittest)
endfunction()
