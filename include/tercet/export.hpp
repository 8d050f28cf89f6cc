#pragma once

/// Marks what the shared library exports; everything else in it is hidden.
#ifndef _WIN32
#define TERCET_API __attribute__((visibility("default")))
#elif defined(TERCET_EXPORTS)
#define TERCET_API __declspec(dllexport)
#else
#define TERCET_API
#endif
