// Draws in much of the C++ library: streams, regular expressions, threads and exceptions.
#include <iostream>
#include <regex>
#include <stdexcept>
#include <thread>

int main() {
  std::string word;
  std::thread([&] { word = std::regex_replace("jello", std::regex("^j"), "h"); }).join();
  try {
    throw std::runtime_error(word);
  } catch (const std::exception &error) {
    std::cout << error.what() << std::endl;
  }
}
