package testenv

import "syscall"

func dieWithTests(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
