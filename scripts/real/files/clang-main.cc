// The smallest front door to Clang's libraries: takes the arguments of `clang -cc1`.
#include <clang/Frontend/CompilerInstance.h>
#include <clang/FrontendTool/Utils.h>
#include <llvm/Support/TargetSelect.h>

int main(int argc, const char **argv) {
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
  clang::CompilerInstance compiler;
  compiler.createDiagnostics();
  if (!clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), {argv + 1, argv + argc},
                                                 compiler.getDiagnostics()))
    return 1;
  return clang::ExecuteCompilerInvocation(&compiler) ? 0 : 1;
}
