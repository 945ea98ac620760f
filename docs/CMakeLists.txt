# man_page(FILE COMPONENT): each page goes into the package that has its program.
function(man_page file component)
    string(REGEX MATCH "[0-9]$" section ${file})
    install(FILES man/${file} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} COMPONENT ${component})
endfunction()

man_page(hermes.1 admin)
man_page(sharesd.8 node)
man_page(graphene.1 tools)
man_page(ccbke.1 tools)
man_page(peerbench.1 tools)
