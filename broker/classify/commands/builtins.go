package commands

func builtinRows() []Row {
	return []Row{
		{Names: ": true false test [ wait sleep jobs fg bg disown umask ulimit help times let getopts unalias " +
			"dirs return break continue unsetopt clear reset tput stty tty sync", Instead: "subscripts"},
		{Names: "history", Operands: "write", When: []Row{{Names: "-c -d", Does: "disrupts"}}},
		{Names: "shopt setopt", Instead: "shellOption"},
		{Names: "hash enable", Operands: "text", When: []Row{{Names: "-p -f", Does: "hidden"}}},
		{Names: "exit", Instead: "exitShell"},
		{Names: "cd pushd", Instead: "changeDirectory"},
		{Names: "popd", Instead: "popDirectory"},
		{Names: "pwd", Instead: "printDirectory"},
		{Names: "echo print", Instead: "echo"},
		{Names: "printf", Instead: "printf"},
		{Names: "eval", Instead: "eval"},
		{Names: "source .", Instead: "source"},
		{Names: "trap", Operands: "text", Then: "trap"},
		{Names: "alias", Instead: "alias"},
		{Names: "read mapfile readarray", Operands: "text", Options: "-p -d -n -N -u -C=shell", Then: "readVariables"},
		{Names: "set", Instead: "setPositional"},
		{Names: "shift", Instead: "shift"},
		{Names: "unset", Operands: "text", Then: "unset"},
		{Names: "export declare typeset local readonly", Instead: "export"},
		{Names: "which type whereis whence", Operands: "text", Then: "which"},
		{Names: "dirname", Operands: "text", Then: "dirname"},
		{Names: "basename", Operands: "text", Then: "basename"},
		{Names: "realpath readlink", Operands: "text", Then: "realpath"},
		{Names: "mktemp", Operands: "text", Options: "-p --suffix", Then: "mktemp"},
		{Names: "seq nproc uuidgen", Operands: "text", Then: "printsNumber"},
		{Names: "date", Operands: "text", Options: "-d -f=read -r -s --set",
			When: []Row{{Names: "-s --set", Does: "disrupts"}}, Then: "date"},
		{Names: "whoami logname", Then: "whoami"},
	}
}
