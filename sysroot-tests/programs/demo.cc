// An everyday C++ program: streams, containers, a thread and an exception.

#include <iostream>
#include <stdexcept>
#include <string>
#include <sys/utsname.h>
#include <thread>

int main() {
  std::string machine;
  std::thread([&] {
    utsname system;
    uname(&system);
    machine = system.machine;
  }).join();
  try {
    throw std::runtime_error("Hello from " + machine);
  } catch (const std::exception &error) {
    std::cout << error.what() << std::endl;
  }
}
