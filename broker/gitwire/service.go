package gitwire

import "agentctl/broker/api"

// Find returns the SSH remote, among a workspace's, that s is for. It reports false
// if there is none, or if s is not one of git's two services.
func Find(s api.GitService, remotes []string) (Remote, bool) {
	if s.Service != UploadPack && s.Service != ReceivePack {
		return Remote{}, false
	}
	for _, address := range remotes {
		r, ok := ParseRemote(address)
		if ok && r.SSH && r.Login() == s.Login && r.Port == s.Port && r.Path == s.Path {
			return r, true
		}
	}
	return Remote{}, false
}
