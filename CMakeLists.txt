cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(ProstateSegmentation)

# PLACEHOLDER: the project has no public address yet. Replace it here and in ProstateSegmentation.json.
set(EXTENSION_HOMEPAGE "https://example.org/PLACEHOLDER/ProstateSegmentation")
set(EXTENSION_CONTRIBUTORS "The ProstateSegmentation contributors")
set(EXTENSION_DESCRIPTION "Outlines and measures the prostate and its zones in T2 MR, on a CPU, with no download. Research software, not a medical device.")
set(EXTENSION_ICONURL "${EXTENSION_HOMEPAGE}/Resources/ProstateSegmentation.png")
set(EXTENSION_SCREENSHOTURLS "${EXTENSION_HOMEPAGE}/Resources/Screenshots/result.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Slicer's macro copies only files below the folder that calls it, so the library is packaged from here.
file(GLOB_RECURSE LIBRARY_FILES RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ProstateSegmentationLib/*)
list(FILTER LIBRARY_FILES EXCLUDE REGEX "/(__pycache__/|\\.)")
set(LIBRARY_SCRIPTS ${LIBRARY_FILES})
list(FILTER LIBRARY_SCRIPTS INCLUDE REGEX "\\.py$")
list(FILTER LIBRARY_FILES EXCLUDE REGEX "\\.py$")

slicerMacroBuildScriptedModule(
  NAME ProstateSegmentationLib
  SCRIPTS ${LIBRARY_SCRIPTS}
  RESOURCES ${LIBRARY_FILES} Resources/prostate_seg.py
  )

add_subdirectory(ProstateSegmentation)

if(BUILD_TESTING)
  add_subdirectory(Testing/slicer_app)
endif()

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
