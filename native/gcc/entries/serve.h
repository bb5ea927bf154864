// This folder has the functions that gcc's code calls in either runtime, each written once. A front includes each file
// after the rules that the file lists, and so gets its own copy, in which they are inlined.
//
// Every front has two macros, which define an entry and find out whom a call is for. `version` is libgomp's, and
// `parameters` and `arguments` are lists in parentheses.
//
//   SERVE(name, version, result, parameters, arguments, action)
//       Evaluates `action` for the `member` of one of our teams, and is the runtime's own function outside them.
//   SERVE_ANYWHERE(name, version, parameters, arguments, attempt)
//       Evaluates `attempt` on any thread, and is the runtime's own function if that gives false.
#pragma once

// Unwraps a list that a macro was given in parentheses.
#define SPREAD(...) __VA_ARGS__

#define SERVE_PLAIN(name, version, result, action) SERVE(name, version, result, (void), (), action)
