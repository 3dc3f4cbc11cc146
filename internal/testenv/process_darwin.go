package testenv

import "syscall"

func dieWithTests(*syscall.SysProcAttr) {}
