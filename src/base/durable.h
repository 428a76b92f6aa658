// Making names outlast a power cut. Syncing a file saves its bytes, but its name belongs to its folder.
#pragma once

#include <filesystem>

namespace freshet {

// Saves the names that the folder now has, and the absence of those that it has lost.
void sync_folder(const std::filesystem::path& folder);

// The same for each folder that leads to it, since any of them may be new.
void sync_folder_and_parents(const std::filesystem::path& folder);

}  // namespace freshet
