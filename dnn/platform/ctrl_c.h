#pragma once

// Noticing Ctrl-C without taking it from the process, whose own handler still runs. For one thread.

namespace tiercel::platform {

// True if this call started the watch, so that a Ctrl-C may have passed unseen before it. Nothing
// is watched in a process that has no handler.
bool WatchCtrlC();
void StopWatchingCtrlC();
// Whether one has come since the last call.
bool TakeCtrlC();

}  // namespace tiercel::platform
