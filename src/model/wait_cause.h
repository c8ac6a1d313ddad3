/* What ended a wait at an await: the marker in which each stack of the `await` event ends. */
#pragma once

#define WAITED_FOR_REQUEST "[another request]"
#define WAITED_FOR_SOCKET "[socket]"
#define WAITED_FOR_TIMER "[timer]"
#define WAITED_FOR_IMMEDIATE "[immediate]"
#define WAITED_FOR_FILE "[file]"
#define WAITED_FOR_DNS "[dns]"
#define WAITED_FOR_POOL "[thread pool]"
#define WAITED_FOR_MESSAGE "[message]"
#define WAITED_FOR_CHILD "[child process]"
#define WAITED_FOR_OTHER "[other]"
/* No wait: the request's own code ran, below those awaits. */
#define WAITED_FOR_NOTHING "[running]"
