// A small program that needs three functions of a huge shared library.
#include <llvm-c/Core.h>
#include <stdio.h>

int main(void) {
  size_t length;
  LLVMModuleRef module = LLVMModuleCreateWithName("hello");
  puts(LLVMGetModuleIdentifier(module, &length));
  LLVMDisposeModule(module);
  return 0;
}
