# Writes dashboard.cc, which holds each file of the folder PAGES as a string.
file(GLOB names RELATIVE ${PAGES} ${PAGES}/*)
foreach(name IN LISTS names)
  file(READ ${PAGES}/${name} text)
  string(APPEND entries "{\"/${name}\", R\"carina-page(${text})carina-page\"},\n")
endforeach()
file(WRITE dashboard.cc "#include \"server/main/embedded.h\"\n"
     "auto carina::server::DashboardPages() -> decltype(DashboardPages()) {\nreturn {\n${entries}};\n}\n")
