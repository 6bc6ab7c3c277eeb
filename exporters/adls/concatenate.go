package adls

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"golang.org/x/sync/errgroup"

	"lakegate/exporters/delta"
)

// grantTime is how long Azure may read the source of a copy with a SAS that is made for it.
const grantTime = time.Hour

// A grant lets Azure read the source of a copy, for which the request's own credential doesn't count. It gives a query for the
// source's URL, or else the value of a header.
type grant func(ctx context.Context, container, blob string) (query string, authorization *string, err error)

func grantBySAS(token string) grant {
	return func(context.Context, string, string) (string, *string, error) { return "?" + token, nil, nil }
}

func grantByKey(key *container.SharedKeyCredential) grant {
	return func(_ context.Context, container, blob string) (string, *string, error) {
		signed, err := sas.BlobSignatureValues{
			Version: apiVersion, ExpiryTime: time.Now().Add(grantTime).UTC(), Permissions: "r", ContainerName: container, BlobName: blob,
		}.SignWithSharedKey(key)
		return "?" + signed.Encode(), nil, err
	}
}

func grantByIdentity(credential azcore.TokenCredential) grant {
	return func(ctx context.Context, _, _ string) (string, *string, error) {
		token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}})
		return "", new("Bearer " + token.Token), err
	}
}

// Concatenate implements delta.Store, with Put Block From URL.
func (f *Folder) Concatenate(ctx context.Context, name string, ranges []delta.Range, tail []byte) error {
	ids := make([]string, len(ranges)+1)
	for i := range ids {
		ids[i] = base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%06d", i))
	}
	group, staging := errgroup.WithContext(ctx)
	group.SetLimit(parallelBlocks)
	size := int64(len(tail))
	for i, source := range ranges {
		size += source.Length
		group.Go(func() error { return f.explain(f.copyBlock(staging, name, ids[i], source), "copy from", source.Name) })
	}
	group.Go(func() error {
		sum := md5.Sum(tail)
		return f.explain(f.stageBlock(staging, name, ids[len(ranges)], tail, sum[:]), "upload", name)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	_, err := f.blob(name).CommitBlockList(ctx, ids, &blockblob.CommitBlockListOptions{AccessConditions: ifAbsent})
	if err := f.explain(err, "upload", name); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Azure cuts short a range that goes past its source's end.
	_, stored, err := f.storedBlocks(ctx, name)
	if err == nil && stored != size {
		err = fmt.Errorf("%s has %d bytes in place of %d", f.location.Join(name), stored, size)
	}
	return err
}

func (f *Folder) copyBlock(ctx context.Context, name, id string, source delta.Range) error {
	query, authorization, err := f.grant(ctx, f.location.container, path.Join(f.location.folder, source.Name))
	if err != nil {
		return err
	}
	_, err = f.blob(name).StageBlockFromURL(ctx, id, f.blob(source.Name).URL()+query, &blockblob.StageBlockFromURLOptions{
		Range: blob.HTTPRange{Offset: source.Offset, Count: source.Length}, CopySourceAuthorization: authorization,
	})
	return err
}
