package adls

import (
	"bytes"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"lakegate/exporters/delta"
)

// ifAbsent makes a write fail if the blob exists.
var ifAbsent = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}

// Folder is a delta.Store in a storage account. It is safe for concurrent use.
type Folder struct {
	location Location
	client   *container.Client
	grant    grant
	// slots bounds the blocks in flight, and so in memory, over all uploads.
	slots chan struct{}
	// advice says what to check when the credential is refused.
	advice string
	// probing keeps a write from creating the container.
	probing bool
}

// Join returns a folder inside f, which shares its connections and its limits.
func (f *Folder) Join(name string) *Folder {
	inner := *f
	inner.location = f.location.Join(name)
	return &inner
}

func (f *Folder) blob(name string) *blockblob.Client {
	return f.client.NewBlockBlobClient(path.Join(f.location.folder, name))
}

// Read implements delta.Store.
func (f *Folder) Read(ctx context.Context, name string) ([]byte, error) {
	response, err := f.blob(name).DownloadStream(ctx, nil)
	if err != nil {
		return nil, f.explain(err, "read", name)
	}
	body := response.NewRetryReader(ctx, nil)
	defer func() { _ = body.Close() }()
	data, err := io.ReadAll(io.LimitReader(body, delta.MaxLogFile+1))
	if len(data) > delta.MaxLogFile {
		err = fmt.Errorf("it exceeds the limit of %d bytes for a log file", delta.MaxLogFile)
	}
	return data, f.explain(err, "read", name)
}

// Download implements delta.Store. After a cut it goes on from where it was.
func (f *Folder) Download(ctx context.Context, name string, into io.Writer) error {
	response, err := f.blob(name).DownloadStream(ctx, nil)
	if err != nil {
		return f.explain(err, "read", name)
	}
	body := response.NewRetryReader(ctx, nil)
	defer func() { _ = body.Close() }()
	_, err = io.Copy(into, body)
	return f.explain(err, "read", name)
}

// ReadAt implements delta.Store.
func (f *Folder) ReadAt(ctx context.Context, name string, into []byte, offset int64) error {
	if len(into) == 0 {
		return nil // To Azure, that range is the rest of the blob.
	}
	response, err := f.blob(name).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: int64(len(into))}})
	if err != nil {
		return f.explain(err, "read", name)
	}
	body := response.NewRetryReader(ctx, nil)
	defer func() { _ = body.Close() }()
	_, err = io.ReadFull(body, into)
	return f.explain(err, "read", name)
}

// Create implements delta.Store. It is one request, so the condition covers the whole write.
func (f *Folder) Create(ctx context.Context, name string, data []byte) error {
	return f.put(ctx, name, data, ifAbsent)
}

// Replace implements delta.Store.
func (f *Folder) Replace(ctx context.Context, name string, data []byte) error {
	return f.put(ctx, name, data, nil)
}

func (f *Folder) put(ctx context.Context, name string, data []byte, conditions *blob.AccessConditions) error {
	sum := md5.Sum(data)
	options := &blockblob.UploadOptions{AccessConditions: conditions, TransactionalValidation: blob.TransferValidationTypeMD5(sum[:])}
	return f.explain(f.inContainer(ctx, func() error {
		_, err := f.blob(name).Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), options)
		return err
	}), "write", name)
}

// inContainer runs a write, and if the container is missing and the credential may create it, does that and writes again.
func (f *Folder) inContainer(ctx context.Context, write func() error) error {
	missing := write()
	if f.probing || !bloberror.HasCode(missing, bloberror.ContainerNotFound) {
		return missing
	}
	switch _, err := f.client.Create(ctx, nil); {
	case err == nil:
		slog.Info("created the container", "account", f.location.account, "container", f.location.container)
	case !bloberror.HasCode(err, bloberror.ContainerAlreadyExists):
		return missing
	}
	return write()
}

// Delete implements delta.Store.
func (f *Folder) Delete(ctx context.Context, name string) error {
	_, err := f.blob(name).Delete(ctx, nil)
	if err := f.explain(err, "delete", name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// ErrNoContainer means that the credential works, as far as can be told, and that the container doesn't exist.
var ErrNoContainer = errors.New("the container doesn't exist")

// Existing returns the nearest folder, from f upwards, that holds anything or that hides its parent. A write there
// makes no container, and no directory of a hierarchical namespace, which would outlast the file.
func (f *Folder) Existing(ctx context.Context) (*Folder, error) {
	nearest := *f
	nearest.probing = true
	for folder := f.location.folder; ; folder = strings.TrimPrefix(path.Dir("/"+folder), "/") {
		options := &container.ListBlobsHierarchyOptions{Prefix: new(strings.TrimPrefix(folder+"/", "/")), MaxResults: new(int32(1))}
		page, err := f.client.NewListBlobsHierarchyPager("/", options).NextPage(ctx)
		switch {
		case bloberror.HasCode(err, bloberror.ContainerNotFound):
			return nil, ErrNoContainer
		case err != nil && folder == f.location.folder:
			return nil, f.explain(err, "list", "")
		case err != nil:
			return &nearest, nil
		}
		nearest.location.folder = folder
		if folder == "" || page.Segment == nil || len(page.Segment.BlobItems)+len(page.Segment.BlobPrefixes) > 0 {
			return &nearest, nil
		}
	}
}
