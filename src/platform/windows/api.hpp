#pragma once

// The Windows API, without its macros `min` and `max`.

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
// This needs the one above.
#include <psapi.h>
