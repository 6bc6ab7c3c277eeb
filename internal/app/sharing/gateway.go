package sharing

import (
	"net/http"
	"time"

	"lakegate/exporters/share"
	"lakegate/gateway/access"
	"lakegate/gateway/fault"
	"lakegate/gateway/limits"
	"lakegate/gateway/replicas"
	"lakegate/internal/app/config"
)

// rateWait is how long a recipient's request waits before the rate limit refuses it.
const rateWait = 10 * time.Second

func forward(peers *replicas.Set, owner string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if peers.Peers(r) == nil {
			share.WriteError(w, share.Errorf(http.StatusServiceUnavailable, "the gateway's replicas disagree on which of them serves the shares: try again"))
		} else if peers.Forward(w, r, owner, 0) != nil {
			share.WriteError(w, share.Errorf(http.StatusServiceUnavailable, "the gateway's replica %s, which serves the shares, can't be reached: try again", owner))
		}
	}
}

// tokenGate admits the gateway's tokens and principals. A share needs one even where SQL doesn't.
func tokenGate(cfg *config.Config) (share.Gate, error) {
	auth, err := access.NewAuthenticator(access.Always, cfg.Gateway.Tokens(cfg.DataDir), cfg.Gateway.OIDC, cfg.Gateway.Limits.Or(limits.Default))
	var rates limits.Rates
	return share.Gate{
		Find: func(account string) (share.Recipient, error) { return recipient(auth.ByAccount(account)) },
		Admit: func(r *http.Request) (share.Recipient, error) {
			caller, err := auth.Identify(r)
			if err == nil {
				err = rates.Admit(r.Context(), caller.Account, caller.Limits.RequestsPerSecond, rateWait)
			}
			return recipient(caller, err)
		},
	}, err
}

func recipient(caller access.Caller, err error) (share.Recipient, error) {
	if err != nil {
		refusal := fault.From(err)
		return share.Recipient{}, share.Errorf(refusal.Code.Status(), "%s", refusal.Message)
	}
	return share.Recipient{Account: caller.Account, User: caller.User, Credential: caller.TokenHash, Shares: caller.Shares}, nil
}
