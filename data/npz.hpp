#pragma once

#include <filesystem>

#include <wick/data/dataset.hpp>
#include <wick/data/file_tree.hpp>

// Images in NumPy's arrays. A .npz file is a zip of .npy files, and so counts as a folder of them.

namespace wick::data {

// Whether the folder has .npy files, and neither pictures nor folders.
bool holds_numpy_arrays(const FileTree& tree, const std::filesystem::path& folder);

// The arrays are called x_train and y_train as in Keras, or train_images and train_labels as in
// MedMNIST, and likewise for the test or validation split.
DataSplits read_numpy_arrays(const FileTree& tree, const std::filesystem::path& folder);

}  // namespace wick::data
