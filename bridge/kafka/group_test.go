package kafka

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAGroupsTopicsAreNeverSplitBetweenReplicas(t *testing.T) {
	balancer := wholeTopics{kgo.RoundRobinBalancer(), func(topic string) string {
		group, _, _ := strings.Cut(topic, ".")
		return group
	}}
	partitions := map[string]int32{}
	var all []string
	for n := range 60 {
		topic := fmt.Sprintf("g%d.t%d", n%20, n/20)
		partitions[topic], all = 2, append(all, topic)
	}
	// The second replica has yet to find the last topic of each group.
	var members []kmsg.JoinGroupResponseMember
	for i, found := range [][]string{all, all[:40]} {
		metadata := balancer.JoinGroupMetadata(slices.Sorted(slices.Values(found)), nil, 0)
		members = append(members, kmsg.JoinGroupResponseMember{MemberID: fmt.Sprint("replica", i), ProtocolMetadata: metadata})
	}
	consumers, err := kgo.NewConsumerBalancer(balancer, members)
	require.NoError(t, err)
	plan := balancer.Balance(consumers, partitions).(*kgo.BalancePlan).AsMemberIDMap()

	owners := map[string]string{}
	for member, topics := range plan {
		require.NotEmpty(t, topics, member)
		for topic, assigned := range topics {
			group := balancer.together(topic)
			require.Len(t, assigned, 2)
			require.Contains(t, []string{"", member}, owners[group], topic)
			owners[group] = member
		}
	}
	require.Len(t, owners, 20)
}
