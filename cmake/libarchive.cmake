# Defines tercet_libarchive: a static libarchive that needs zlib alone.
#
# A system's shared one loads libxml2, ICU, Nettle and more, which a wheel could neither count on nor
# carry. The static one adds only the zip and tar formats, but zip still names other codecs and
# ciphers. Tercet refuses such members before libarchive sees them, so in a copy of the library
# those references are made weak, and nothing is linked for them.

find_library(TERCET_LIBARCHIVE libarchive.a)
find_path(TERCET_LIBARCHIVE_INCLUDE_DIR archive_entry.h)
if(TERCET_LIBARCHIVE AND TERCET_LIBARCHIVE_INCLUDE_DIR)
  set(copy ${PROJECT_BINARY_DIR}/libarchive.a)
  if(NOT EXISTS ${copy} OR ${TERCET_LIBARCHIVE} IS_NEWER_THAN ${copy})
    set(unused BZ2_* lzma_* ZSTD_* nettle_* EVP_* HMAC* OSSL_* PKCS5_*)
    list(TRANSFORM unused PREPEND --weaken-symbol=)
    execute_process(COMMAND ${CMAKE_OBJCOPY} --wildcard ${unused} ${TERCET_LIBARCHIVE} ${copy}
      COMMAND_ERROR_IS_FATAL ANY)
  endif()
  add_library(tercet_libarchive STATIC IMPORTED GLOBAL)
  set_target_properties(tercet_libarchive PROPERTIES IMPORTED_LOCATION ${copy}
    INTERFACE_LINK_LIBRARIES ZLIB::ZLIB)
else() # 3.8.9
  set(unused ACL BZip2 CAT CNG CPIO EXPAT ICONV INSTALL LIBB2 LIBXML2 LZ4 LZMA OPENSSL PCREPOSIX
    PCRE2POSIX TAR TEST UNZIP WERROR XATTR ZSTD)
  list(TRANSFORM unused PREPEND ENABLE_)
  tercet_fetch(libarchive libarchive/libarchive 27cbc7827172698143e440801fc0ba39ccb4f1f5
    archive_static tercet_libarchive ${unused})
  target_link_libraries(archive_static ZLIB::ZLIB)
  set(TERCET_LIBARCHIVE_INCLUDE_DIR ${FETCHCONTENT_BASE_DIR}/libarchive-src/libarchive)
endif()
