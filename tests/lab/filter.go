package lab

import (
	"crypto/rand"
	"encoding/binary"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// An Action is what a packet filter does.
type Action int

// The actions, by what the sender sees.
const (
	Drop     Action = iota // silence
	Reject                 // "connection refused"
	Prohibit               // "no route to host", as from firewalld
)

// A Direction says whose port a packet filter blocks.
type Direction int

// The directions.
const (
	Inbound  Direction = iota // the host's own port
	Outbound                  // that port of every other machine
)

// Filter blocks a TCP and UDP port with nftables, open connections included, until remove is called.
// Like most firewalls it lets the host talk to itself.
func (h *Host) Filter(t T, action Action, direction Direction, port uint16) (remove func()) {
	t.Helper()
	hook, device := nftables.ChainHookInput, expr.MetaKeyIIF
	if direction == Outbound {
		hook, device = nftables.ChainHookOutput, expr.MetaKeyOIF
	}
	table := &nftables.Table{Family: nftables.TableFamilyINet, Name: "lab_" + rand.Text()}
	h.changeFilters(t, func(conn *nftables.Conn) {
		conn.AddTable(table)
		chain := conn.AddChain(&nftables.Chain{
			Name: "filter", Table: table, Type: nftables.ChainTypeFilter, Hooknum: hook, Priority: nftables.ChainPriorityFilter,
		})
		const loopbackIndex = 1
		for _, protocol := range []byte{unix.IPPROTO_TCP, unix.IPPROTO_UDP} {
			conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
				&expr.Meta{Key: device, Register: 1},
				&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: binary.NativeEndian.AppendUint32(nil, loopbackIndex)},
				&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1},
				&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{protocol}},
				&expr.Payload{Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2, DestRegister: 1},
				&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: binary.BigEndian.AppendUint16(nil, port)},
				action.verdict(protocol),
			}})
		}
	})
	return func() { h.changeFilters(t, func(conn *nftables.Conn) { conn.DelTable(table) }) }
}

// DropLargerThan silently drops the incoming packets that are longer than size, until remove is called.
func (h *Host) DropLargerThan(t T, size uint32) (remove func()) {
	t.Helper()
	table := &nftables.Table{Family: nftables.TableFamilyINet, Name: "lab_" + rand.Text()}
	h.changeFilters(t, func(conn *nftables.Conn) {
		conn.AddTable(table)
		chain := conn.AddChain(&nftables.Chain{
			Name: "filter", Table: table, Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookInput, Priority: nftables.ChainPriorityFilter,
		})
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
			&expr.Meta{Key: expr.MetaKeyLEN, Register: 1},
			// A comparison goes byte by byte.
			&expr.Byteorder{SourceRegister: 1, DestRegister: 1, Op: expr.ByteorderHton, Len: 4, Size: 4},
			&expr.Cmp{Op: expr.CmpOpGt, Register: 1, Data: binary.BigEndian.AppendUint32(nil, size)},
			&expr.Verdict{Kind: expr.VerdictDrop},
		}})
	})
	return func() { h.changeFilters(t, func(conn *nftables.Conn) { conn.DelTable(table) }) }
}

func (a Action) verdict(protocol byte) expr.Any {
	switch {
	case a == Drop:
		return &expr.Verdict{Kind: expr.VerdictDrop}
	case a == Prohibit:
		return &expr.Reject{Type: unix.NFT_REJECT_ICMPX_UNREACH, Code: unix.NFT_REJECT_ICMPX_ADMIN_PROHIBITED}
	case protocol == unix.IPPROTO_TCP:
		return &expr.Reject{Type: unix.NFT_REJECT_TCP_RST}
	default:
		return &expr.Reject{Type: unix.NFT_REJECT_ICMPX_UNREACH, Code: unix.NFT_REJECT_ICMPX_PORT_UNREACH}
	}
}

func (h *Host) changeFilters(t T, change func(*nftables.Conn)) {
	t.Helper()
	must(t, h.Do(func() error {
		conn, err := nftables.New()
		if err != nil {
			return err
		}
		change(conn)
		return conn.Flush()
	}), "changing the packet filters")
}
